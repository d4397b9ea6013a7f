#pragma once

// Plain CUDA programs, one for each rule that Sluice relies on or must survive. They run unchanged on the
// simulator and on a GPU. Where NVIDIA promises nothing, a case prints what the device did and is tagged
// [observed]. A case that may fault the device is tagged [faults], so that it can be run apart from the
// others.

#include <chrono>
#include <functional>
#include <string>

#include "fixtures.hpp"

namespace conformance {

using namespace std::chrono_literals;
using fixtures::copy;
using fixtures::Event;
using fixtures::fails_with;
using fixtures::fill;
using fixtures::Hold;
using fixtures::Library;
using fixtures::Memory;
using fixtures::need_devices;
using fixtures::ok;
using fixtures::OnDevice;
using fixtures::Stream;

/// What most cases start from.
struct Scene {
  const Memory data;
  const Memory host{256, Memory::Kind::host};
  const Stream first;
  const Stream second;
};

/// Prints what the device did.
void observed(const std::string& question, const std::string& answer);
/// Prints an error's name, and clears the last error.
void observed(const std::string& question, cudaError_t answer);
void observed_whether(const std::string& question, bool answer);

/// Whether `call` waits for the work on `stream`.
bool waits_for(cudaStream_t stream, const std::function<void()>& call);
/// Whether `condition` comes true within `patience`.
bool within(std::chrono::milliseconds patience, const std::function<bool()>& condition);

/// Ends this process unless it has ended by itself a few seconds from now.
void set_alarm();

/// For a case that may leave CUDA unusable, or hang. Runs the current case in a new process and gives false.
/// In that process, it sets an alarm and gives true.
bool in_own_process();

}  // namespace conformance
