#include <algorithm>
#include <deque>

#include "stress/trial.hpp"

namespace stress {
namespace {

using sluice::Frame;
using sluice::Future;

void run_random_graph(Dice& dice) {
  sluice::RuntimeOptions options = random_runtime(dice);
  options.observe.synchronize = dice.one_in(16);
  if (dice.one_in(2)) options.max_bytes = tight_limit;
  if (dice.one_in(8)) options.observe.check = true;
  Workshop shop{options, dice.one_in(4)};
  std::vector<Node> nodes = random_nodes(dice, shop.runtime->devices());
  const bool fetches = dice.one_in(3);
  Trial trial{shop, std::move(nodes), dice.seed(), fetches};
  std::vector<Future<Frame>> flushed;
  const bool stops = dice.one_in(8);
  std::vector<Future<Frame>> frames;
  std::size_t cancelled_below = 0;
  std::atomic<std::size_t> resolved{0};
  {
    sluice::Pipeline<std::uint64_t> pipeline{
        *shop.runtime,
        trial.graph(),
        {.lanes = 1 + dice.below(4),
         .backlog = dice.below(4),
         .on_error = stops ? sluice::OnError::stop : sluice::OnError::keep_going,
         .fetch = fetches}};
    for (const std::size_t count = 1 + dice.below(10); frames.size() < count;) {
      std::optional<Future<Frame>> frame = dice.one_in(2) ? pipeline.try_submit(frames.size()) : std::nullopt;
      if (!frame) frame = pipeline.submit(frames.size());
      const bool dropped = dice.one_in(5);
      if (dropped && dice.one_in(2)) {
        ++resolved;
      } else {
        frame->then(sluice::inline_executor(), [&](const Future<Frame>& /*ended*/) { ++resolved; });
      }
      frames.push_back(dropped ? Future<Frame>{} : *frame);
      if (dice.one_in(10)) frame->wait();
      if (dice.one_in(20)) shop.runtime->trim();
      if (dice.one_in(10)) shop.table.replace(Workshop::make_table);
      if (dice.one_in(3)) trial.tune(frames.size(), static_cast<int>(dice.below(1000)));
      if (dice.one_in(25)) {
        pipeline.cancel();
        cancelled_below = frames.size();
      }
    }
    if (dice.one_in(2)) flushed = pipeline.flush();
  }
  expect(test::eventually([&] { return resolved == frames.size(); }), "a frame did not resolve just once");
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const bool may_be_cancelled = stops || i < cancelled_below;
    if (frames[i].valid() && frames[i].status().failed() && !is_planned(frames[i].status().error())) {
      expect(test::kind_of(frames[i].status()) == sluice::ErrorKind::cancelled, frames[i].status().message());
    }
    trial.check_next(frames[i], may_be_cancelled);
  }
  if (!flushed.empty()) trial.check_flush(flushed, stops);
  expect(
      std::ranges::all_of(shop.runtime->close(), [](const sluice::HeldMemory& held) { return !held.device; }),
      "device memory is still held");
}

/// One thread's random scopes, each reading what earlier ones made, and the model of their values.
class Scopes {
 public:
  Scopes(Workshop& shop, Dice& dice)
      : shop_{shop},
        runtime_{*shop.runtime},
        dice_{dice},
        dammed_{dice.one_in(2) && !test::driver_may_wait()} {}

  void step() {
    const std::size_t choice = products_.empty() ? 0 : dice_.below(10);
    if (choice < 6) return make();
    if (choice == 6) return hand_off(products_[dice_.below(products_.size())]);
    const Product product = remove_any();
    if (choice < 9) show(product);
  }

  void finish() {
    while (!products_.empty()) show(remove_any());
    dam_.open();
    for (const auto& [future, values] : downloads_) {
      future.wait();
      const sluice::Status status = future.status();
      expect(values ? status.ready() : is_planned(status.error()), "a wrong outcome: " + status.message());
      expect(!values || same(future.get(), *values), "a scope has wrong values");
    }
    for (const Loan& loan : loans_) {
      sluice::check(cudaStreamSynchronize(loan.stream->get()), "waiting for a hand-off");
      expect(same(loan.copy, loan.values), "a hand-off has wrong values");
    }
  }

 private:
  struct Product {
    Future<Ints> future;
    std::optional<Values> values;  ///< Empty if it failed.
    int device = 0;
  };

  struct Loan {
    std::unique_ptr<test::OwnStream> stream;
    sluice::HostBuffer<int> copy;
    Values values;
  };

  Product remove_any() {
    std::swap(products_[dice_.below(products_.size())], products_.back());
    Product product = std::move(products_.back());
    products_.pop_back();
    return product;
  }

  static std::unique_ptr<test::OwnStream> stream_on(int device) {
    const sluice::DeviceGuard guard{device};
    return std::make_unique<test::OwnStream>();
  }

  // Work that the host has seen end is ordered before all that follows, which would hide a missing wait.
  void maybe_hold(cudaStream_t stream) {
    if (dammed_ && dice_.one_in(4)) dam_.hold(stream);
  }

  void make() {
    std::optional<Product> taken;
    if (!products_.empty() && dice_.one_in(4)) taken = remove_any();
    std::vector<Product> inputs(products_.empty() ? 0 : dice_.below(4));
    for (Product& input : inputs) input = products_[dice_.below(products_.size())];
    const auto operation = static_cast<Operation>(dice_.below(static_cast<std::size_t>(Operation::count)));
    const Mishap mishap = dice_.one_in(12) ? static_cast<Mishap>(1 + dice_.below(3)) : Mishap::none;
    const auto offset = static_cast<int>(dice_.below(1000));

    auto options = random_placement<sluice::ScopeOptions>(dice_);
    const int device = taken ? taken->device : runtime_.devices()[dice_.below(runtime_.devices().size())];
    if (!taken && (inputs.empty() || inputs.front().device != device)) options.device = device;
    // Either kind of stream is given up while its work is pending.
    const auto foreign = dice_.one_in(5) ? stream_on(device) : nullptr;
    sluice::StreamLease lease;
    if (foreign) {
      options.stream = foreign->get();
    } else if (dice_.one_in(8)) {
      lease = runtime_.lease_stream(device);
      options.stream = lease.handle();
    }

    Future<Ints> future = runtime_.enqueue(options, [&](Context& ctx) {
      if (mishap == Mishap::throws_first) throw Planned{};
      Ints base = taken ? std::move(ctx.take(taken->future)) : Ints{};
      std::vector<const Ints*> read;
      read.reserve(inputs.size());
      for (const Product& input : inputs) {
        read.push_back(input.device == device ? &ctx.get(input.future) : &ctx.get_remote(input.future));
      }
      maybe_hold(ctx.stream());
      Ints values = shop_.apply(ctx, operation, combine(ctx, std::move(base), read, offset));
      suffer(ctx, mishap);
      return values;
    });

    Product& made = products_.emplace_back(Product{std::move(future), std::nullopt, device});
    std::vector<const Values*> read;
    for (const Product& input : inputs) {
      if (input.values) read.push_back(&*input.values);
    }
    const std::optional<Values> base = taken ? taken->values : Values{};
    if (mishap == Mishap::none && base && read.size() == inputs.size()) {
      made.values = Workshop::apply(operation, combine(*base, read, offset));
    }
  }

  void hand_off(const Product& product) {
    if (!product.values) return;
    Loan& loan = loans_.emplace_back(
        Loan{stream_on(product.device), runtime_.allocate_host<int>(length), *product.values});
    const sluice::Handoff<Ints> lent{runtime_, product.future, loan.stream->get()};
    const sluice::DeviceGuard guard{product.device};
    maybe_hold(loan.stream->get());
    sluice::check(cudaMemcpyAsync(loan.copy.data(), lent->data(), lent->size_bytes(), cudaMemcpyDefault,
                                  loan.stream->get()),
                  "copying a hand-off");
  }

  void show(const Product& product) {
    if (product.values && dice_.one_in(2)) {
      sluice::ScopedContext ctx{runtime_};
      downloads_.emplace_back(ctx.commit(ctx.download(ctx.get(product.future))), product.values);
    } else {
      downloads_.emplace_back(
          runtime_.enqueue([&](Context& ctx) { return ctx.download(ctx.get(product.future)); }),
          product.values);
    }
  }

  Workshop& shop_;
  sluice::Runtime& runtime_;
  Dice& dice_;
  bool dammed_;  // Never where cold pools would wait for the held streams.
  std::vector<Product> products_;
  std::vector<std::pair<Future<sluice::HostBuffer<int>>, std::optional<Values>>> downloads_;
  std::deque<Loan> loans_;
  test::Dam dam_;
};

void run_random_scopes(Dice& dice) {
  Workshop shop{random_runtime(dice), dice.one_in(4)};
  on_threads(1 + dice.below(3), dice, [&](Dice& own) {
    Scopes scopes{shop, own};
    for (std::size_t left = 5 + own.below(30); left > 0; --left) scopes.step();
    scopes.finish();
  });
  expect(shop.runtime->close().empty(), "memory is still held");
}

}  // namespace

TEST_CASE("Random graphs give what a sequential model does, and leave nothing behind", "[stress]") {
  audit_rounds(100, run_random_graph);
}

TEST_CASE("Random scopes on several threads give what a sequential model does", "[stress]") {
  audit_rounds(25, run_random_scopes);
}

}  // namespace stress
