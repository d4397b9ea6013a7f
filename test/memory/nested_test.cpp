#include <algorithm>
#include <array>
#include <cstddef>
#include <deque>
#include <filesystem>
#include <forward_list>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stack>
#include <stdexcept>
#include <string>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <sluice/memory/nested.hpp>
#include <sluice/runtime/runtime.hpp>
#include <sluice/runtime/scoped_context.hpp>
#include <sluice_sim/hold.hpp>

namespace {

using Bytes = sluice::Buffer<char>;
using Shared = sluice::SharedBuffer<char>;
using sluice::device_bytes;

constexpr int great_depth = 100'000;

struct Node {
  void visit_parts(sluice::Parts& parts) {
    if (broken) throw std::runtime_error{"a broken hook"};
    ++visits;
    parts(own, shared, next);
  }

  Bytes own{};
  Shared shared{};
  std::shared_ptr<Node> next{};
  int visits = 0;
  bool broken = false;
};

struct Outer {
  void visit_parts(sluice::Parts& parts) { parts(first, second); }

  Node first;
  Bytes second;
};

struct Foreign {
  Bytes bytes;
};
void visit_parts(Foreign& foreign, sluice::Parts& parts) { parts(foreign.bytes); }

struct Object {
  virtual ~Object() = default;
  virtual void visit_parts(sluice::Parts& /*parts*/) {}
};

struct Closure final : Object {
  void visit_parts(sluice::Parts& parts) override { parts(captured); }

  Bytes captured;
};

// Contains itself, with no hook to stop at.
struct Value : std::variant<double, std::string, Bytes, std::vector<Value>> {
  using variant::variant;
};

struct Nested {
  Bytes make(std::size_t size, char fill = 0) {
    sluice::ScopedContext ctx{runtime};
    Bytes bytes = ctx.upload(std::string(size, fill));
    ctx.commit().get();
    return bytes;
  }

  std::shared_ptr<Node> node(std::size_t size, std::shared_ptr<Node> next = {}) {
    return std::make_shared<Node>(Node{.own = make(size, 'n'), .next = std::move(next)});
  }

  template <class B>
  std::string read(const B& buffer) {
    const auto copy = runtime.enqueue([&](sluice::Context& ctx) { return ctx.download(buffer); });
    return {copy.get().begin(), copy.get().end()};
  }

  /// What the runtime, and not the traversal, says is on the device.
  std::size_t resident() {
    runtime.drain();
    std::size_t bytes = 0;
    for (const auto& held : runtime.held_memory()) bytes += held.device ? held.bytes : 0;
    return bytes;
  }

  sluice::Runtime runtime;
};

}  // namespace

TEST_CASE_METHOD(Nested, "Buffers are found and released in every standard container and wrapper") {
  std::tuple<std::vector<Bytes>, std::deque<Bytes>, std::list<Bytes>, std::forward_list<Bytes>,
             std::map<std::string, Bytes>, std::unordered_map<int, Bytes>, std::stack<Bytes>,
             std::array<Bytes, 2>, std::pair<int, Bytes>, std::optional<Bytes>,
             std::variant<int, Bytes, Bytes>, std::set<std::shared_ptr<Node>>, std::optional<Bytes>,
             std::vector<bool>, std::filesystem::path>
      value;
  std::get<0>(value).push_back(make(1));
  std::get<1>(value).push_back(make(2));
  std::get<2>(value).push_back(make(4));
  std::get<3>(value).push_front(make(8));
  std::get<4>(value)["key"] = make(16);
  std::get<5>(value)[0] = make(32);
  std::get<6>(value).push(make(64));
  std::get<7>(value)[1] = make(128);
  std::get<8>(value).second = make(256);
  std::get<9>(value) = make(512);
  std::get<10>(value).emplace<2>(make(1024));
  std::get<11>(value).insert(node(2048));

  CHECK(device_bytes(value) == 4095);
  CHECK(resident() == 4095);
  sluice::release_buffers(value);
  CHECK(device_bytes(value) == 0);
  CHECK(resident() == 0);
}

TEST_CASE_METHOD(Nested, "Every kind of pointer is followed, and null or expired ones are passed over") {
  Bytes pointed = make(1);
  Bytes referred[2] = {make(2), make(4)};  // NOLINT(*-avoid-c-arrays)
  const auto owner = std::make_shared<Bytes>(make(8));
  auto value = std::make_tuple(
      &pointed, std::optional{std::ref(referred)}, std::weak_ptr{owner}, std::make_unique<Bytes>(make(16)),
      std::make_shared<Foreign>(Foreign{make(32)}), std::weak_ptr{node(64)}, std::unique_ptr<Node>{},
      static_cast<Node*>(nullptr), cudaStream_t{}, "text", std::shared_ptr<void>{});
  CHECK(device_bytes(value) == 63);
  sluice::release_buffers(value);
  CHECK(resident() == 0);
}

TEST_CASE_METHOD(Nested, "A virtual hook finds the buffers of a derived class") {
  auto closure = std::make_unique<Closure>();
  closure->captured = make(7);
  const std::unique_ptr<Object> object = std::move(closure);
  CHECK(device_bytes(object) == 7);
}

TEST_CASE_METHOD(Nested, "A shared object is visited once, and two handles to one allocation count once") {
  const auto common = node(10);
  common->shared = common->own.share();
  const std::vector value{node(1, common), node(2, common), common};
  CHECK(device_bytes(value) == 13);
  CHECK(common->visits == 1);
}

TEST_CASE_METHOD(Nested, "An object is not mistaken for its first member") {
  Outer outer{{.own = make(1)}, make(2)};
  CHECK(device_bytes(std::tuple{&outer.first.own, &outer.first, &outer}) == 3);
  CHECK(outer.first.visits == 1);
}

TEST_CASE_METHOD(Nested, "A range of plain numbers is not walked") {
  struct Numbers {
    const float2* begin() const {
      *walked = true;
      return nullptr;
    }
    static const float2* end() { return nullptr; }
    bool* walked;
  };
  bool walked = false;
  CHECK(device_bytes(std::pair{Numbers{&walked}, make(5)}) == 5);
  CHECK_FALSE(walked);
}

TEST_CASE_METHOD(Nested, "Pinned buffers are visited and released, but are not device bytes") {
  std::pair value{make(3), runtime.allocate_host<int>(2)};
  CHECK(device_bytes(value, value.first.device()) == 3);
  CHECK(device_bytes(value, value.first.device() + 1) == 0);
  CHECK(device_bytes(value) == 3);

  std::size_t all = 0;
  std::size_t pinned = 0;
  sluice::for_each_buffer(value, [&](const auto& buffer) { all += buffer.size(); });
  sluice::for_each_buffer(value,
                          [&](const sluice::SharedHostBuffer<std::byte>& host) { pinned += host.size(); });
  CHECK(all == 11);
  CHECK(pinned == 8);

  sluice::release_buffers(value);
  CHECK(value.second.released());
}

TEST_CASE_METHOD(Nested, "Releasing a cycle returns its memory, and a released buffer cannot be used") {
  const auto ring = node(1, node(2));
  ring->next->next = ring;
  CHECK(device_bytes(ring) == 3);

  sluice::release_buffers(ring);
  CHECK(resident() == 0);
  CHECK_THROWS_AS(ring->own.data(), sluice::Error);
  CHECK_THROWS_AS(read(ring->next->own), sluice::Error);
  CHECK_NOTHROW(sluice::release_buffers(ring));
  ring->next.reset();
}

TEST_CASE_METHOD(Nested,
                 "What is const is measured but not released, unless a writable path leads there too") {
  const std::shared_ptr<const Node> table = node(1, node(2));
  std::vector<Bytes> both;
  both.push_back(make(4));
  std::tuple<std::shared_ptr<const Node>, const std::vector<Bytes>&, std::vector<Bytes>&, const Bytes> value{
      table, both, both, make(8)};
  CHECK(device_bytes(value) == 15);
  sluice::release_buffers(value);
  CHECK(both[0].released());
  CHECK(device_bytes(value) == 11);
}

TEST_CASE_METHOD(Nested, "A chain of 100,000 shared pointers is measured and overwritten") {
  int dying = 0;
  int most_dying = 0;
  const auto destroy = [&](const Node* link) {
    most_dying = std::max(most_dying, ++dying);
    delete link;
    --dying;
  };
  auto chain = node(9);
  for (int i = 0; i < great_depth; ++i) chain = {new Node{.next = std::move(chain)}, destroy};
  CHECK(device_bytes(chain) == 9);
  sluice::overwrite(chain, node(1));
  CHECK(resident() == 1);
  CHECK(most_dying == 1);
}

TEST_CASE_METHOD(Nested, "A value that contains itself 100,000 deep is measured and released") {
  Value value{make(9)};
  for (int i = 0; i < great_depth; ++i) {
    std::vector<Value> cell;
    cell.push_back(std::move(value));
    value = Value{std::move(cell)};
  }
  CHECK(device_bytes(value) == 9);
  sluice::release_buffers(value);
  CHECK(resident() == 0);
  // Its own destructor would recurse.
  while (auto* cell = std::get_if<std::vector<Value>>(&value)) value = Value{std::move(cell->front())};
}

TEST_CASE_METHOD(Nested, "Overwriting keeps what the new value reaches and returns the rest") {
  const auto kept = node(1);
  auto value = node(2, node(4, kept));
  const auto old = value;
  auto replacement = node(8, kept);
  replacement->shared = old->own.share();

  sluice::overwrite(value, std::move(replacement));
  CHECK(resident() == 1 + 2 + 8);
  CHECK(read(kept->own) == "n");
  CHECK(read(value->shared) == "nn");
  CHECK_THROWS_AS(read(old->next->own), sluice::Error);

  sluice::overwrite(value, value);
  CHECK(resident() == 1 + 2 + 8);
  sluice::overwrite(value, nullptr);
  CHECK(resident() == 0);
}

TEST_CASE_METHOD(Nested,
                 "Overwriting a field with a value that leads back to it still releases the old one") {
  const auto parent = node(1, node(2));
  const auto old = parent->next;
  sluice::overwrite(parent->next, node(4, parent));
  CHECK(old->own.released());
  CHECK(resident() == 5);
  parent->next.reset();
}

TEST_CASE_METHOD(Nested, "A hook that throws leaves the value as it was") {
  auto value = node(1, node(2));
  auto replacement = node(4);
  replacement->broken = true;
  CHECK_THROWS_AS(sluice::overwrite(value, replacement), std::runtime_error);
  CHECK(device_bytes(value) == 3);

  value->next->broken = true;
  CHECK_THROWS_AS(sluice::release_buffers(value), std::runtime_error);
  CHECK(read(value->own) == "n");
}

TEST_CASE_METHOD(Nested, "A released buffer is not reused while a queued reader has yet to run") {
  const auto value = node(4);
  const auto product = runtime.enqueue([&](sluice::Context& /*ctx*/) { return std::shared_ptr{value}; });

  std::optional<sluice_sim::Hold> hold;
  const auto copy = runtime.enqueue([&](sluice::Context& ctx) {
    auto host = ctx.allocate_host<char>(4);
    hold.emplace(ctx.stream());
    sluice::check(
        cudaMemcpyAsync(host.data(), ctx.get(product)->own.data(), 4, cudaMemcpyDefault, ctx.stream()),
        "cudaMemcpyAsync");
    return host;
  });
  sluice::release_buffers(value);
  std::size_t held = 0;
  for (const auto& memory : runtime.held_memory()) held += memory.device ? memory.bytes : 0;
  CHECK(held == 4);

  hold->release();
  CHECK(std::string(copy.get().begin(), copy.get().end()) == "nnnn");
  CHECK(resident() == 0);
}
