#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pool.hpp"
#include "shadow.hpp"

namespace sluice::sim {

/// Fills fresh memory. It reads as NaN in every floating-point type.
inline constexpr int poison = 0xFF;

enum class Space { device, pool, host_pool, managed, pinned, registered };

struct Allocation {
  std::uint64_t base = 0;
  std::uint64_t size = 0;
  Space space = Space::device;
  int device = 0;
  std::string origin;     ///< The call that made it, or the variable or plan that it is.
  bool internal = false;  ///< It belongs to a module or plan, so the program may not free it.
  unsigned flags = 0;
  std::shared_ptr<Pool> pool;
  std::uint32_t access = 0;  ///< The devices that may use it, besides those that its pool allows.
  bool kept = false;         ///< A graph may allocate it again, so it keeps its address when it is freed.
  bool released = false;  ///< The program has asked to free it, though a stream may not have got there yet.
  std::optional<Label> pending_free;  ///< A free that waits for the work that was queued before it.
  std::optional<Label>
      freed;  ///< The free, once it has happened. It has no name if the allocation's graph has never run.
  std::optional<Label> earlier_free;  ///< The free of the allocation whose address this one reuses.
  Shadow shadow;

  [[nodiscard]] bool on_host() const { return space != Space::device && space != Space::pool; }
  [[nodiscard]] bool holds(std::uint64_t address) const { return address - base < size; }
  [[nodiscard]] std::string describe() const;

  /// The real bytes, which stay while the result is kept. Once freed, it gives scratch bytes, so that the
  /// operation can go on after its finding.
  std::shared_ptr<std::byte> bytes();

 private:
  friend class AddressSpace;
  std::uint64_t span_ = 0;
  std::shared_ptr<std::byte> bytes_;
  std::weak_ptr<std::byte> bytes_in_use_;
};

/// Gives allocations their addresses, from a range that the host cannot read unless an allocation is meant
/// for it. A gap follows each allocation, and a freed one stays known for a long while.
class AddressSpace {
 public:
  /// With `reuse`, takes the address of the latest freed allocation that is large enough. Throws Refusal.
  std::shared_ptr<Allocation> allocate(Space space, int device, std::uint64_t size, bool reuse);
  /// Makes the program's own memory known.
  std::shared_ptr<Allocation> adopt(void* pointer, std::uint64_t size, int device);
  void free(Allocation& allocation, const Label& by);
  /// Puts the address of a freed allocation in quarantine.
  void retire(const Allocation& allocation);
  /// Gives registered memory back to the program, though queued work may use it until it is freed.
  void disown(const std::shared_ptr<Allocation>& allocation);

  /// The allocation that holds `address`, even if freed; or null.
  [[nodiscard]] std::shared_ptr<Allocation> find(std::uint64_t address) const;
  /// The same, or else disowned memory that holds `address`.
  [[nodiscard]] std::shared_ptr<Allocation> find_for_kernel(std::uint64_t address) const;
  /// The allocation that `address` most likely ran off; or null.
  [[nodiscard]] std::shared_ptr<Allocation> nearest(std::uint64_t address) const;
  [[nodiscard]] bool overlaps(std::uint64_t address, std::uint64_t size) const;
  /// Whether `address` is in the simulator's range, and so is not the program's own memory.
  [[nodiscard]] bool reserves(std::uint64_t address) const { return address - begin_ < size_; }
  [[nodiscard]] const auto& allocations() const { return allocations_; }

 private:
  /// A part of the range, which is handed out in a circle.
  struct Arena {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::uint64_t next = 0;
  };

  void reserve();
  std::shared_ptr<std::byte> open_to_host(const Allocation& allocation);
  bool take_freed_place(Allocation& allocation);
  void take_new_place(Allocation& allocation, Arena& arena);
  void end_oldest_quarantine();

  std::uint64_t begin_ = 0;
  std::uint64_t size_ = 0;
  Arena guarded_;
  // Each guarded host allocation takes two of the process's limited mappings, so further ones go here, where
  // the host can also read the gaps and what was freed.
  Arena unguarded_;
  std::size_t host_allocations_ = 0;
  std::vector<std::shared_ptr<Allocation>> disowned_;
  std::map<std::uint64_t, std::shared_ptr<Allocation>> allocations_;
  std::deque<std::shared_ptr<Allocation>> quarantine_;
};

}  // namespace sluice::sim
