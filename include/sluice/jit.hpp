#pragma once

// Kernels compiled at run time, and their cache. Link with sluice-jit.

#include <sluice/jit/cache_options.hpp>
#include <sluice/jit/compile_error.hpp>
#include <sluice/jit/directory_store.hpp>
#include <sluice/jit/kernel.hpp>
#include <sluice/jit/kernel_cache.hpp>
#include <sluice/jit/kernel_code.hpp>
#include <sluice/jit/kernel_compiler.hpp>
#include <sluice/jit/kernel_source.hpp>
#include <sluice/jit/kernel_store.hpp>
