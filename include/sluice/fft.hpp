#pragma once

// All of libsluice-fft: cuFFT plans, pooled by shape.

#include <sluice/fft/fft_plan_pool.hpp>
