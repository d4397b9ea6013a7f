#pragma once

#include <string_view>

/// Measurements that are not a cost per unit. Each prints its own table.
namespace bench {

/// A frame's wall time, ordering calls and wake-ups in the model of a driver, beside hand-written CUDA.
void study_model();
/// The same for frames that are replayed as a graph.
void study_replay();

/// The device memory that work takes while the host runs ahead, beside CUB's cache.
void study_device_memory();

/// The process's memory after 100,000 frames and after a million.
void study_memory();

/// Wake-up latency and CPU use for each way of waiting.
void study_waiting();

/// The first request of a new process for a kernel that is on disk.
void study_disk_hit();
/// The new process of `study_disk_hit`.
void time_first_request(std::string_view kernel);

}  // namespace bench
