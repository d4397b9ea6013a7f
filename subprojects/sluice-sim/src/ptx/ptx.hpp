// The device half of the simulator: reads compiled images and runs the PTX in them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::sim::ptx {

/// A damaged image or PTX that does not parse. The message names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One compiled form of a module, inside an image.
struct Code {
  bool is_ptx = false;       ///< PTX that a driver would compile; otherwise a cubin.
  unsigned arch = 0;         ///< 75 for sm_75 or compute_75.
  bool exact_arch = false;   ///< An `a` target, which runs on that architecture alone.
  unsigned ptx_version = 0;  ///< 90 for PTX ISA 9.0; 0 when `text` is empty.
  std::string text;          ///< The PTX. A cubin has it only when compiled with -lineinfo.
};

/// The bytes of the fatbin, cubin or NUL-terminated PTX at `image`, going by its own headers, for
/// the CUDA calls that pass no length. Also accepts the wrapper that nvcc registers.
std::span<const std::byte> image_at(const void* image);

/// Lists the code in a fatbin, cubin or PTX text, reading nothing outside `image`. Throws Error.
std::vector<Code> read_image(std::span<const std::byte> image);

/// The code of the image at `image`. For separately compiled device code, whose linked image has only
/// cubins, it adds the PTX of all the units as one text for each architecture. Throws Error.
std::vector<Code> read_program(const void* image);

/// The PTX that best suits a device: the newest not above `arch`, or else the oldest. Throws an
/// Error that says how to recompile if there is none.
const Code& choose_ptx(const std::vector<Code>& codes, unsigned arch);

struct Dim3 {
  unsigned x = 1, y = 1, z = 1;
};

struct Parameter {
  std::size_t offset = 0;
  std::size_t size = 0;
};

struct Kernel {
  std::string name;  ///< Mangled.
  std::vector<Parameter> parameters;
  std::size_t parameter_bytes = 0;
  std::size_t static_shared_bytes = 0;
  std::size_t local_bytes = 0;
  unsigned max_threads = 0;  ///< From __launch_bounds__; 0 if there is none.
};

/// A __device__, __constant__ or __managed__ variable, or a string literal.
struct Variable {
  std::string name;  ///< Mangled.
  std::size_t size = 0;
  std::size_t alignment = 1;
  bool constant = false;
  bool managed = false;
};

class Program;

/// Parsed PTX, tied to no device. Construction reads only the declarations; a kernel is decoded
/// when first asked for. Any thread may call any member.
class Module {
 public:
  /// Throws Error.
  explicit Module(std::string text);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  [[nodiscard]] std::vector<std::string> kernel_names() const;
  /// Null if there is no such kernel; valid as long as the module. Throws Error.
  [[nodiscard]] const Kernel* find_kernel(std::string_view name) const;

  /// The caller allocates these on each device, and passes their addresses in the same order.
  [[nodiscard]] const std::vector<Variable>& variables() const;
  /// Fills `bytes`, of the variable's size, with its initial value.
  void initialize(std::size_t variable, std::span<const std::uint64_t> addresses,
                  std::span<std::byte> bytes) const;

 private:
  std::unique_ptr<Program> program_;
};

/// One allocation: where kernels see it and where its bytes really are.
struct Region {
  std::uint64_t base = 0;
  std::uint64_t size = 0;
  std::byte* host = nullptr;
};

/// Volatile, relaxed, acquire and release accesses count as atomic.
enum class Access : std::uint8_t { read, write, atomic_read, atomic_write };

/// Global memory as one launch sees it. Called only from inside Launch::run.
class Memory {
 public:
  virtual ~Memory() = default;
  /// The allocation that holds `address`, or nothing, which faults the launch. It must stay valid
  /// until the current `run` returns.
  virtual std::optional<Region> resolve(std::uint64_t address) = 0;
  /// Exactly the bytes touched, told just before each `run` returns: merged, and ascending for
  /// each kind of access. A range spans two allocations only if they are adjacent.
  virtual void touched(Access access, std::uint64_t address, std::uint64_t size) = 0;
  /// The output of one printf.
  virtual void print(std::string_view text) = 0;
};

struct Fault {
  enum class Kind : std::uint8_t {
    out_of_bounds,
    misaligned,
    assertion,
    trap,
    stack_overflow,
    deadlock,     ///< Threads wait at barriers that can never open.
    unsupported,  ///< An instruction or call that the simulator lacks.
  };
  Kind kind = Kind::trap;
  std::string message;  ///< What happened, without the kernel or the thread.
  bool global = false;  ///< A bad access to global memory, which the next three describe.
  Access access = Access::read;
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  Dim3 block;
  Dim3 thread;
};

struct LaunchConfig {
  Dim3 grid;
  Dim3 block;  ///< At most 1024 threads, and no extent of either may be 0.
  std::size_t dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters;     ///< Laid out as Kernel::parameters says.
  std::vector<std::uint64_t> variables;  ///< The addresses of Module::variables on this device.
  std::uint64_t grid_workspace = 0;  ///< Zeroed memory for the grid-wide barriers of a cooperative launch.
};

enum class Progress : std::uint8_t {
  finished,
  yielded,   ///< The budget ran out.
  spinning,  ///< Yielded early: it only sleeps or polls memory, so the caller may sleep briefly.
  faulted,
};

class Grid;

/// One kernel launch, run in slices by one thread at a time. The module must outlive it.
class Launch {
 public:
  Launch(const Module& module, const Kernel& kernel, LaunchConfig config);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch();

  /// Runs about `budget` warp instructions; a million take some tens of milliseconds.
  Progress run(Memory& memory, std::uint64_t budget);
  /// Why `run` returned `faulted`.
  [[nodiscard]] const Fault& fault() const;

 private:
  std::unique_ptr<Grid> grid_;
};

}  // namespace sluice::sim::ptx
