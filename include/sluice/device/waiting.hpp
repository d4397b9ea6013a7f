#pragma once

#include <cstdint>

namespace sluice {

/// How the completion watcher learns that device work has ended. Neither way uses CPU when idle.
enum class Waiting : std::uint8_t {
  sleeping,  ///< A thread for each awaited stream sleeps in the driver, which wakes it.
  polling,   ///< One thread queries all streams: at first without a pause, in the end every millisecond.
};

}  // namespace sluice
