#pragma once

#include <sluice/core/export.hpp>

namespace sluice::detail {

class BlockingObserver;

/// Brackets a wait that ends without the help of any task, such as one for the device or the compiler. It
/// only tells the thread's pool: it never throws and runs no user code, so a lock may be held.
class SLUICE_API MayBlock {
 public:
  MayBlock() noexcept;
  ~MayBlock();
  MayBlock(const MayBlock&) = delete;
  MayBlock& operator=(const MayBlock&) = delete;

 private:
  BlockingObserver* told_;
};

}  // namespace sluice::detail
