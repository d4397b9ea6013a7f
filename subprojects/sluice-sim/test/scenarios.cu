// Whole programs for launcher_test.sh, chosen by the first argument. Each prints what it saw.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <cuda_runtime.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

__constant__ int factor;
__managed__ int product;
__device__ int3 triple{1, 2, 3};

__global__ void set(int* to, int value) { *to = value; }
__global__ void multiply(const int* value) { product = *value * factor; }
__global__ void spin(const volatile int* flag) {
  while (*flag == 0) {
  }
}

namespace {

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

int* new_flag() {
  int* flag = nullptr;
  if (cudaMallocHost(&flag, sizeof(int)) == cudaSuccess) *flag = 0;
  return flag;
}

void print(cudaError_t error) { std::printf("%s\n", cudaGetErrorName(error)); }

void graph() {
  int* value = new_flag();
  cudaGraph_t captured = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
  set<<<1, 1, 0, cudaStreamPerThread>>>(value, 42);
  cudaStreamEndCapture(cudaStreamPerThread, &captured);
  cudaGraphInstantiate(&executable, captured);
  for (int i = 0; i < 3; ++i) cudaGraphLaunch(executable, nullptr);
  const cudaError_t error = cudaStreamSynchronize(nullptr);
  std::printf("%s %d\n", cudaGetErrorName(error), *value);
}

void compute() {
  const int seven = 7;
  int* value = nullptr;
  cudaMalloc(&value, sizeof(int));
  cudaMemcpyToSymbol(factor, &seven, sizeof seven);
  set<<<1, 1>>>(value, 6);
  multiply<<<1, 1>>>(value);
  const cudaError_t launched = cudaGetLastError();
  const cudaError_t error = launched != cudaSuccess ? launched : cudaStreamSynchronize(nullptr);
  std::printf("%s %d\n", cudaGetErrorName(error), error == cudaSuccess ? product : 0);
}

// Reaches a device variable by its name and by its address.
void symbols() {
  cudaStream_t stream = new_stream();
  void* address = nullptr;
  size_t size = 0;
  cudaGetSymbolAddress(&address, triple);
  cudaGetSymbolSize(&size, triple);
  const int twenty = 20;
  int* last = new_flag();
  cudaMemcpyToSymbolAsync(triple, &twenty, sizeof twenty, sizeof(int), cudaMemcpyHostToDevice, stream);
  set<<<1, 1, 0, stream>>>(static_cast<int*>(address) + 2, 30);
  cudaMemcpyFromSymbolAsync(last, triple, sizeof(int), 2 * sizeof(int), cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
  int3 all{};
  cudaMemcpyFromSymbol(&all, triple, sizeof all);
  std::printf("%zu bytes: %d %d %d, last %d\n", size, all.x, all.y, all.z, *last);
  print(cudaGetLastError());
  print(cudaMemcpyFromSymbol(&all, triple, sizeof all, sizeof(int)));
}

// It ends without waiting, so under the lazy schedule the race runs only at exit.
void race() {
  int* flag = new_flag();
  set<<<1, 1, 0, new_stream()>>>(flag, 1);
  set<<<1, 1, 0, new_stream()>>>(flag, 2);
}

// A race only if each thread has a default stream of its own.
void two_threads() {
  const auto body = [](void* flag) -> void* {
    set<<<1, 1>>>(static_cast<int*>(flag), 1);
    return nullptr;
  };
  int* flag = new_flag();
  pthread_t thread{};
  pthread_create(&thread, nullptr, body, flag);
  pthread_join(thread, nullptr);
  body(flag);
}

// Changes a pinned buffer while its upload is still queued.
void late_upload() {
  int* host = new_flag();
  int* device = nullptr;
  int seen = 0;
  cudaMalloc(&device, sizeof(int));
  cudaMemcpyAsync(device, host, sizeof(int), cudaMemcpyDefault);
  usleep(20'000);
  *host = 2;
  cudaMemcpy(&seen, device, sizeof seen, cudaMemcpyDefault);
  std::printf("uploaded %d\n", seen);
}

// The host reads what a copy wrote, in each way that it can learn of the copy's end.
void download() {
  int* host = new_flag();
  int* device = nullptr;
  cudaMalloc(&device, sizeof(int));
  cudaStream_t stream = new_stream();
  for (int i = 1; i <= 3; ++i) {
    set<<<1, 1, 0, stream>>>(device, i);
    cudaMemcpyAsync(host, device, sizeof(int), cudaMemcpyDefault, stream);
    if (i == 1) cudaLaunchHostFunc(stream, [](void* value) { *static_cast<int*>(value) += 10; }, host);
    while (i == 2 && cudaStreamQuery(stream) == cudaErrorNotReady) usleep(100);
    if (i != 2) cudaStreamSynchronize(stream);
    std::printf("%d ", *host);
  }
}

void order() {
  int* flag = new_flag();
  for (int i = 0; i < 16; ++i) {
    set<<<1, 1, 0, new_stream()>>>(flag, i);
  }
  cudaDeviceSynchronize();
  std::printf("last %d\n", *flag);
}

void devices() {
  int count = -1;
  print(cudaGetDeviceCount(&count));
  for (int i = 0; i < count; ++i) {
    cudaDeviceProp properties{};
    int peer = 0;
    cudaGetDeviceProperties(&properties, i);
    cudaDeviceCanAccessPeer(&peer, i, 0);
    std::printf("%d.%d/%zu/%d ", properties.major, properties.minor, properties.totalGlobalMem >> 20, peer);
  }
  if (count > 0) cudaSetDevice(count - 1);
}

void in_child(void (*body)()) {
  std::fflush(stdout);
  if (fork() == 0) {
    body();
    std::exit(0);
  }
  wait(nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  const auto is = [&](const char* name) { return argc == 2 && std::strcmp(argv[1], name) == 0; };
  if (is("compute")) compute();
  if (is("symbols")) symbols();
  if (is("graph")) graph();
  if (is("race")) race();
  if (is("two-threads")) two_threads();
  if (is("late-upload")) late_upload();
  if (is("download")) download();
  if (is("order")) order();
  if (is("devices")) devices();
  if (is("stuck")) {
    spin<<<1, 1>>>(new_flag());
    print(cudaDeviceSynchronize());
  }
  if (is("fork")) {
    in_child(compute);
    compute();
    in_child([] { print(cudaFree(nullptr)); });
  }
  if (is("reset")) {
    compute();
    cudaDeviceReset();
    compute();
  }
  if (is("read-device")) {
    int* value = nullptr;
    cudaMalloc(&value, sizeof(int));
    return *value;
  }
}
