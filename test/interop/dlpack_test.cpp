#include <algorithm>
#include <complex>
#include <thread>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <sluice/dlpack.hpp>

#include "views/support.hpp"

namespace test {
namespace {

using sluice::DlpackAccess;
using sluice::DlpackTensor;
using sluice::Shape;
using Table = sluice::Array<int, 2>;
using SharedTable = sluice::SharedArray<int, 2>;

/// Rows 1 and 2, columns 1 to 3, of the numbers 0 to 19 in five columns.
Future<Table> region(sluice::Runtime& runtime, Dam* dam = nullptr, const sluice::ScopeOptions& options = {}) {
  return runtime.enqueue(options, [&](Context& ctx) {
    auto all = ctx.allocate<int>(Shape{4, 5});
    auto staged = ctx.allocate_host<int>(20);
    std::iota(staged.begin(), staged.end(), 0);
    if (dam != nullptr) dam->hold(ctx.stream());
    ctx.upload(staged, all);
    return all.region({1, 1}, {2, 3});
  });
}

/// What a consumer does: it queues reading the tensor's first row on its own stream.
void read_row(const DlpackTensor& tensor, sluice::HostBuffer<int>& row, cudaStream_t stream) {
  REQUIRE(cudaMemcpyAsync(row.data(), tensor->dl_tensor.data, row.size_bytes(), cudaMemcpyDefault, stream) ==
          cudaSuccess);
}

/// Another library's tensor of 2 by 3 numbers, which is a transposed part of its allocation.
struct Foreign {
  Foreign() {
    REQUIRE(cudaMalloc(&memory, 8 * sizeof(int)) == cudaSuccess);
    REQUIRE(cudaMemcpy(memory, counting(8).data(), 8 * sizeof(int), cudaMemcpyDefault) == cudaSuccess);
    REQUIRE(cudaStreamSynchronize(cudaStreamLegacy) == cudaSuccess);
    reset();
  }
  ~Foreign() { cudaFree(memory); }
  Foreign(const Foreign&) = delete;
  Foreign& operator=(const Foreign&) = delete;

  void reset() {
    shape = {2, 3};
    strides = {1, 2};
    managed = {{1, 0},
               this,
               [](DLManagedTensorVersioned* self) { ++static_cast<Foreign*>(self->manager_ctx)->deleted; },
               0,
               {memory, {kDLCUDA, 0}, 2, {kDLInt, 32, 1}, shape.data(), strides.data(), 2 * sizeof(int)}};
  }
  DlpackTensor lend() { return DlpackTensor{&managed}; }

  void* memory = nullptr;
  std::array<std::int64_t, 2> shape{};
  std::array<std::int64_t, 2> strides{};
  DLManagedTensorVersioned managed;
  std::atomic<int> deleted{0};
};

TEST_CASE("an exported tensor describes its view, and its consumer's stream waits for the product") {
  Runtime runtime;
  const OwnStream consumer;
  auto row = runtime.allocate_host<int>(3);
  Dam dam;
  const DlpackTensor tensor = to_dlpack(runtime, region(runtime, &dam), consumer.get());
  const DLTensor& seen = tensor->dl_tensor;
  CHECK(tensor->version.major == 1);
  CHECK(tensor->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  CHECK((seen.device.device_type == kDLCUDA && seen.device.device_id == runtime.devices().front()));
  CHECK((seen.dtype.code == kDLInt && seen.dtype.bits == 32 && seen.dtype.lanes == 1));
  REQUIRE(seen.ndim == 2);
  CHECK(std::array{seen.shape[0], seen.shape[1], seen.strides[0], seen.strides[1]} ==
        std::array<std::int64_t, 4>{2, 3, 5, 1});

  read_row(tensor, row, consumer.get());
  CHECK(cudaStreamQuery(consumer.get()) == cudaErrorNotReady);
  dam.open();
  REQUIRE(cudaStreamSynchronize(consumer.get()) == cudaSuccess);
  CHECK(std::ranges::equal(row, Values{6, 7, 8}));
}

TEST_CASE("a tensor deleted on another thread keeps its memory until the consumer's work has ended") {
  Runtime runtime;
  const OwnStream consumer;
  auto row = runtime.allocate_host<int>(3);
  DlpackTensor tensor = to_dlpack(runtime, region(runtime), consumer.get());
  runtime.drain();
  Dam dam;
  read_row(tensor, row, dam.hold(consumer.get()));
  std::thread{[&] { tensor.reset(); }}.join();
  CHECK(runtime.held_bytes() == 20 * sizeof(int));
  dam.open();
  runtime.drain();
  CHECK(std::ranges::equal(row, Values{6, 7, 8}));
  CHECK(runtime.held_bytes() == 0);
}

TEST_CASE("a tensor deleted after its runtime is freed, once the consumer's work has ended") {
  NEEDS_SIMULATOR();
  const Reports reports;
  const OwnStream consumer;
  for (cudaStream_t stream : {consumer.get(), cudaStreamLegacy}) {
    std::optional<Runtime> runtime{std::in_place};
    auto row = runtime->allocate_host<int>(3);
    DlpackTensor tensor = to_dlpack(*runtime, region(*runtime), stream);
    runtime.reset();
    const sluice_sim::Live before = sluice_sim::live();
    read_row(tensor, row, stream);
    std::thread{[&] { tensor.reset(); }}.join();
    CHECK(sluice_sim::live().bytes < before.bytes);
    CHECK(std::ranges::equal(row, Values{6, 7, 8}));
  }
  CHECK(reports.text().empty());
}

TEST_CASE("a consumer on the default stream is ordered after the product, on the product's device") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  auto row = runtime.allocate_host<int>(3);
  Dam dam;
  DlpackTensor tensor = to_dlpack(runtime, region(runtime, &dam, {.device = 1}), sluice::dlpack_stream(1));
  CHECK(tensor->dl_tensor.device.device_id == 1);
  {
    const sluice::DeviceGuard consumers_device{1};
    read_row(tensor, row, cudaStreamLegacy);
    CHECK(cudaStreamQuery(cudaStreamLegacy) == cudaErrorNotReady);
  }
  tensor.reset();
  dam.open();
  runtime.drain();
  CHECK(std::ranges::equal(row, Values{6, 7, 8}));
}

TEST_CASE("a writable export takes its product, and a shared one cannot be writable") {
  Runtime runtime;
  const OwnStream consumer;
  const Future<Table> product = region(runtime);
  const auto shared = runtime.enqueue([&](Context& ctx) { return ctx.get(product).share(); });
  CHECK(contains(message_of([&] {
                   static_cast<void>(to_dlpack(runtime, shared, consumer.get(), DlpackAccess::writable));
                 }),
                 "cannot be exported as writable"));

  const Future<Table> other = region(runtime);
  CHECK(to_dlpack(runtime, other, consumer.get(), DlpackAccess::writable)->flags == 0);
  CHECK(kind_of(runtime.enqueue([&](Context& ctx) { ctx.get(other); }).status()) == ErrorKind::invalid_use);
}

TEST_CASE("each kind of number has its DLPack type") {
  Runtime runtime;
  const auto type_of = [&]<class T>(T /*example*/) {
    const auto pinned = runtime.enqueue([](Context& ctx) { return ctx.allocate_host<T>(1); });
    return sluice::detail::dlpack_name(to_dlpack(runtime, pinned)->dl_tensor.dtype);
  };
  CHECK(type_of(true) == "bool8");
  CHECK(type_of(std::uint16_t{}) == "uint16");
  CHECK(type_of(std::int64_t{}) == "int64");
  CHECK(type_of(__half{}) == "float16");
  CHECK(type_of(__nv_bfloat16{}) == "bfloat16");
  CHECK(type_of(float2{}) == "complex64");
  CHECK(type_of(std::complex<double>{}) == "complex128");
}

TEST_CASE(
    "Python's stream numbers map to the legacy stream or a handle, and the ambiguous ones are refused") {
  const OwnStream own;
  CHECK(sluice::dlpack_stream(std::nullopt) == cudaStreamLegacy);
  CHECK(sluice::dlpack_stream(1) == cudaStreamLegacy);
  CHECK(sluice::dlpack_stream(reinterpret_cast<std::intptr_t>(own.get())) == own.get());
  for (const int number : {-1, 0, 2}) {
    CHECK(kind_of([&] { static_cast<void>(sluice::dlpack_stream(number)); }) == ErrorKind::invalid_argument);
  }
}

TEST_CASE("an imported tensor is read in place, and deleted once after its last reader") {
  Foreign foreign;
  Runtime runtime;
  const auto read = [&](Context& ctx) { return from_dlpack<Table>(ctx, foreign.lend()); };
  CHECK(values_from(runtime, read) == Values{2, 4, 6, 3, 5, 7});
  runtime.drain();
  CHECK(foreign.deleted == 1);

  foreign.managed.dl_tensor.strides = nullptr;
  Dam dam;
  const auto held = runtime.enqueue([&](Context& ctx) {
    auto host = ctx.allocate_host<int>(6);
    dam.hold(ctx.stream());
    ctx.download(read(ctx), host);
    return host;
  });
  CHECK(foreign.deleted == 1);
  dam.open();
  CHECK(std::ranges::equal(held.get(), Values{2, 3, 4, 5, 6, 7}));
  runtime.drain();
  CHECK(foreign.deleted == 2);
}

TEST_CASE("a tensor that does not match its array type is refused by name, and deleted") {
  Foreign foreign;
  Runtime runtime;
  DLTensor& tensor = foreign.managed.dl_tensor;
  const auto refused_with = [&](const std::string& text) {
    const int before = foreign.deleted;
    const std::string message = refusal_of(
        runtime, [&](Context& ctx) { static_cast<void>(from_dlpack<Table>(ctx, foreign.lend())); });
    foreign.reset();
    return contains(message, text) && foreign.deleted == before + 1;
  };
  foreign.managed.version.major = 2;
  CHECK(refused_with("version 2"));
  tensor.dtype = {kDLFloat, 64, 1};
  CHECK(refused_with("holds float64, not int32"));
  tensor.ndim = 1;
  CHECK(refused_with("1 axes, not 2"));
  tensor.device.device_type = kDLCPU;
  CHECK(refused_with("not on a CUDA device"));
  foreign.strides[1] = -2;
  CHECK(refused_with("axis 1 of the tensor is reversed"));
  tensor.byte_offset = 1;
  CHECK(refused_with("not aligned"));
  tensor.data = foreign.shape.data();
  CHECK(refused_with("not device memory"));
  foreign.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  CHECK(refused_with("read-only"));

  foreign.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  CHECK(values_from(runtime, [&](Context& ctx) {
          return from_dlpack<SharedTable>(ctx, foreign.lend());
        }).size() == 6);
}

}  // namespace
}  // namespace test
