#include "observe/nvtx.hpp"

#include <cstdlib>
#include <utility>

#include <fmt/core.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCudaRt.h>

#include "core/printable.hpp"
#include "device/stream.hpp"

namespace sluice::detail {

Nvtx::Nvtx() : domain_{nvtxDomainCreateA("Sluice")} {}

bool Nvtx::tool_attached() {
  const char* const tool = std::getenv("NVTX_INJECTION64_PATH");
  return tool != nullptr && *tool != '\0';
}

void Nvtx::push(std::string_view name, const ScopeInfo& info) const {
  std::string message = printable(name);
  nvtxEventAttributes_t range{};
  if (info.frame) {
    message += fmt::format(" ({}frame {})", info.part == Part::acquire ? "acquire, " : "", *info.frame);
    range.payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64;
    range.payload.ullValue = *info.frame;
  }
  range.version = NVTX_VERSION;
  range.size = sizeof range;
  range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  range.message.ascii = message.c_str();
  nvtxDomainRangePushEx(domain_, &range);
}

void Nvtx::pop() const noexcept { nvtxDomainRangePop(domain_); }

void Nvtx::name(const Stream& stream) {
  if (stream.foreign()) return;
  if (const std::scoped_lock lock{mutex_}; std::exchange(named_[&stream], stream.id()) == stream.id()) return;
  const std::string name = fmt::format("Sluice stream {}{}", stream.index(),
                                       stream.priority() == Priority::high ? " (high priority)" : "");
  nvtxNameCudaStreamA(stream.handle(), name.c_str());
}

}  // namespace sluice::detail
