// Random copies and fills between views of a few buffers, against the same steps on host vectors.
#include <array>

#include "support/support.hpp"
#include "views/random_views.hpp"

namespace test {
namespace {

template <std::size_t Bytes>
class Trial {
 public:
  Trial(sluice::Runtime& runtime, std::mt19937_64& random) : runtime_{runtime}, random_{random} {
    for (std::size_t& extent : shape_) extent = random() % 50 == 0 ? 0 : 1 + random() % 3;
    for (std::vector<Element>& model : models_) {
      model.resize(2 * RandomView::room(shape_));
      std::ranges::generate(model, [this] { return element(); });
    }
  }

  /// Gives the number of copies that were refused.
  int run() {
    const auto far = runtime_.enqueue({.device = runtime_.devices().back()},
                                      [&](Context& ctx) { return ctx.upload(models_[remote]); });
    auto host = runtime_.allocate_host<Element>(models_[pinned].size());
    std::ranges::copy(models_[pinned], host.begin());
    const auto result = runtime_.enqueue({.device = runtime_.devices().front()}, [&](Context& ctx) {
      auto device = ctx.upload(models_[local]);
      for (int i = 0; i < 8; ++i) step(ctx, device, host, ctx.get_remote(far));
      return ctx.download(device);
    });
    REQUIRE(std::ranges::equal(result.get(), models_[local]));
    REQUIRE(std::ranges::equal(host, models_[pinned]));
    return refused_;
  }

 private:
  using Element = std::array<unsigned char, Bytes>;
  enum Place { local, pinned, remote };

  Element element() {
    Element value;
    for (unsigned char& byte : value) byte = static_cast<unsigned char>(random_());
    return value;
  }

  RandomView view() {
    RandomView chosen{random_, shape_};
    if (random_() % 2 == 0) chosen.offset += random_() % RandomView::room(shape_);
    return chosen;
  }

  void step(Context& ctx, sluice::Buffer<Element>& device, sluice::HostBuffer<Element>& host,
            const sluice::Buffer<Element>& far) {
    const RandomView from = view();
    const RandomView to = view();
    const auto model_copy = [&](Place source, Place target) {
      const std::vector<std::size_t> reads = from.places();
      const std::vector<std::size_t> writes = to.places();
      const std::vector<Element> before = models_[source];
      for (std::size_t i = 0; i < reads.size(); ++i) models_[target][writes[i]] = before[reads[i]];
    };
    switch (random_() % 6) {
      case 0:
        ctx.upload(from.of(host), to.of(device));
        return model_copy(pinned, local);
      case 1:
        ctx.download(from.of(device), to.of(host));
        return model_copy(local, pinned);
      case 2:
        ctx.copy(from.of(far), to.of(device));
        return model_copy(remote, local);
      case 3: {
        const Element value = random_() % 2 == 0 ? element() : Element{};
        ctx.fill(to.of(device), value);
        for (const std::size_t place : to.places()) models_[local][place] = value;
        return;
      }
      default:
        copy_within(ctx, device, from, to);
        return model_copy(local, local);
    }
  }

  // It must be refused exactly when the two share an element, and then goes through a flat copy.
  void copy_within(Context& ctx, sluice::Buffer<Element>& device, const RandomView& from,
                   const RandomView& to) {
    const std::vector<std::size_t> reads = from.places();
    const bool shared = std::ranges::any_of(
        to.places(), [&](std::size_t place) { return std::ranges::count(reads, place) > 0; });
    const std::string refusal = message_of([&] { ctx.copy(from.of(device), to.of(device)); });
    REQUIRE(shared == contains(refusal, "overlap"));
    if (!shared) return;
    ++refused_;
    ctx.copy(ctx.copy(from.of(device)).flat(), to.of(device));
  }

  sluice::Runtime& runtime_;
  std::mt19937_64& random_;
  Shape4 shape_;
  std::array<std::vector<Element>, 3> models_;
  int refused_ = 0;
};

TEST_CASE("random copies and fills between views match a host model", "[stress]") {
  const std::uint64_t seed = number_from_environment("SLUICE_SEED");
  const bool two_devices = sluice::inspect_machine().devices.size() > 1;
  sluice::Runtime runtime{{.devices = two_devices ? std::vector{0, 1} : std::vector{0}}};
  std::mt19937_64 random{seed};
  int refused = 0;
  for (std::uint64_t round = 0; round < 40 * number_from_environment("SLUICE_STRESS"); ++round) {
    CAPTURE(seed, round);
    refused +=
        Trial<1>{runtime, random}.run() + Trial<4>{runtime, random}.run() + Trial<24>{runtime, random}.run();
  }
  CHECK(refused > 0);
}

}  // namespace
}  // namespace test
