#pragma once

// All of libsluice. FFTs are in <sluice/fft.hpp>, and run-time compilation is in <sluice/jit.hpp>.

#include <sluice/async/completion_queue.hpp>
#include <sluice/async/promise.hpp>
#include <sluice/async/when_all.hpp>
#include <sluice/core/process.hpp>
#include <sluice/device/device_guard.hpp>
#include <sluice/device/devices.hpp>
#include <sluice/memory/nested.hpp>
#include <sluice/pipeline/channel.hpp>
#include <sluice/pipeline/pipeline.hpp>
#include <sluice/runtime/constant.hpp>
#include <sluice/runtime/handle_pool.hpp>
#include <sluice/runtime/handoff.hpp>
#include <sluice/runtime/recording.hpp>
#include <sluice/runtime/runtime.hpp>
#include <sluice/runtime/scoped_context.hpp>
