#include "pipeline/device_copies.hpp"

#include "memory/give_up.hpp"
#include "pipeline/graph_spec.hpp"

namespace sluice::detail {
namespace {

class DeviceBufferFinder final : public OwnedBufferVisitor {
 public:
  void visit(Storage& storage) noexcept override { found = found || storage.device() != Storage::host; }

  bool found = false;
};

}  // namespace

bool may_hold_device_memory(void* value, const ProductType& type) {
  if (!type.passive) return true;
  DeviceBufferFinder finder;
  if (type.visit_buffers != nullptr) type.visit_buffers(value, finder);
  return finder.found;
}

DeviceCopies::~DeviceCopies() {
  for (Copy& copy : copies_) copy.value.discard();
}

void* DeviceCopies::fetch(Scope& scope, const void* value, DeviceCopier copier, std::string_view name) {
  if (copier == nullptr) {
    raise(ErrorKind::wrong_device,
          "'{}' runs on device {}, but '{}' cannot be fetched: give its type, {}, a member copy_to_device",
          scope.name(), scope.device(), name, type_name(type_));
  }
  Copy& copy = copies_[static_cast<std::size_t>(scope.device())];
  Stream& stream = scope.stream();
  if (copy.value.constructed()) {
    stream.wait_for(copy.made);
  } else {
    if (copy.value.get() == nullptr) copy.value.allocate(type_);
    Context context{passkey, scope};
    copier(context, copy.value.get(), value);
    copy.value.mark_constructed();
    copy.made = stream.append();
  }
  return copy.value.get();
}

bool DeviceCopies::give_up(const PointSet& uses, DeviceSet& devices) noexcept {
  bool found_single = false;
  for (const Copy& copy : copies_) {
    if (copy.value.constructed() && give_up_buffers(copy.value.get(), type_, uses, devices).some_to_free)
      found_single = true;
  }
  return found_single;
}

void DeviceCopies::destroy() noexcept {
  for (Copy& copy : copies_) copy.value.destroy();
}

}  // namespace sluice::detail
