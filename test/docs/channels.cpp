// The code in channels.md.

#include "docs/given.hpp"

namespace docs {

using Block = std::vector<float>;
using Samples = sluice::Buffer<float>;
using Window = sluice::Window<Samples>;

void add_up_four_blocks(sluice::Runtime& runtime) {
  sluice::Graph summing;
  summing.input<Window>("window");
  summing.add("sum", {"window"}, {"total"}, [](sluice::Context& ctx, const Window& window) {
    Samples total = ctx.zeros<float>(ctx.get(window.front()).size());
    for (const auto& item : window)
      accumulate(ctx.stream(), ctx.get(item).data(), total.data(), total.size());
    return ctx.download(total);
  });
  const auto total = summing.output<sluice::HostBuffer<float>>("total");
  sluice::Pipeline<Window> reader{runtime, std::move(summing)};

  const auto sink = [total](std::uint64_t /*index*/, const sluice::Future<sluice::Frame>& frame) {
    if (frame.status().failed()) return log_warning(frame.status().message());
    if (const auto* values = frame.get().find(total)) show(*values);
  };
  const sluice::Channel<Samples> blocks =
      sluice::open_channel(reader, {.size = 4, .overlap = 2}, {.sink = sink});

  sluice::Graph uploading;
  uploading.input<Block>("block");
  uploading.add("upload", {"block"}, {"samples"},
                [](sluice::Context& ctx, const Block& block) { return ctx.upload(block); });
  uploading.send("samples", blocks);
  sluice::Pipeline<Block> source{runtime, std::move(uploading)};

  while (std::optional<Block> block = read_block()) source.submit(*std::move(block));
  source.flush();
  reader.drain();
}

}  // namespace docs
