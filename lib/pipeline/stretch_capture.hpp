#pragma once

#include <deque>
#include <memory>
#include <span>

#include "pipeline/step.hpp"
#include "pipeline/stretch_plan.hpp"

namespace sluice::detail {

/// What the stretches of one chain share on one lane. Only that lane touches it.
struct Chain {
  SharedBlocks temporaries;
  Point last_use;  ///< The end of the latest replay that had any of them.
};

/// One lane's view of a stretch.
struct StretchParts {
  const RuntimeLink& runtime;
  const Wiring& wiring;
  StretchPlan& plan;
  std::deque<Step>& steps;    ///< By node.
  std::span<Slot> slots;      ///< By product.
  std::vector<Slot*> inputs;  ///< For each of the plan's.
  std::string name;
  Account& account;
  bool checking;
  std::shared_ptr<Chain> chain;
};

/// Calls the stretch's producers under capture, with stand-ins for the frame's products, which it leaves as
/// they are. If `copy_outputs`, no output is lent. Throws whatever goes wrong.
std::shared_ptr<const Replay> record_stretch(const StretchParts& parts, int device, bool copy_outputs,
                                             CudaSection& section);

/// Calls them again in the same way, and gives the place in the stretch of the first whose work or outputs
/// differ from `replay`'s, or Wiring::none.
std::size_t find_changed_member(const StretchParts& parts, const Replay& replay, CudaSection& section);

}  // namespace sluice::detail
