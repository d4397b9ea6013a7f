#pragma once

#include <string>
#include <string_view>

// NVRTC has none of the host's standard headers. The toolkit has counterparts of many, in `cuda/std/`.

namespace sluice::jit {

/// A text to include in place of the standard header `name`, such as "cmath" or "stdint.h". It is empty if
/// the toolkit has nothing to offer.
std::string standard_header(std::string_view name);

/// If NVRTC's `log` shows trouble with a standard or CCCL header, what to do about it; otherwise empty.
std::string advice_on(std::string_view log);

}  // namespace sluice::jit
