#pragma once

#include <sluice/core/export.hpp>

/// \file
/// A call that synchronises the device, as a free or an unload may, ruins every capture on it, whichever
/// thread makes the call. So the process's captures and such calls take turns. Each side waits only for a
/// while, since the other may be waiting for it: the capture may then fail, but nothing hangs.

namespace sluice::detail {

/// Marks a block in which this thread captures.
class CaptureTurn {
 public:
  CaptureTurn() noexcept;
  ~CaptureTurn();
  CaptureTurn(const CaptureTurn&) = delete;
  CaptureTurn& operator=(const CaptureTurn&) = delete;
};

/// Marks a block that frees, unloads or destroys something.
class SLUICE_API FreeingTurn {
 public:
  FreeingTurn() noexcept;
  ~FreeingTurn();
  FreeingTurn(const FreeingTurn&) = delete;
  FreeingTurn& operator=(const FreeingTurn&) = delete;
};

}  // namespace sluice::detail
