#include "module.hpp"

#include <cstdlib>
#include <set>

#include <cxxabi.h>

#include "simulator.hpp"

namespace sluice::sim {
namespace {

/// The newest PTX that a driver compiles: CUDA 13.0 brought PTX 9.0, and CUDA 12.6 brought none.
unsigned newest_ptx(int driver_version) {
  const auto major = static_cast<unsigned>(driver_version / 1000);
  const auto minor = static_cast<unsigned>(driver_version % 1000 / 10);
  if (major < 4) return 0;
  return (major - 4) * 10 + minor - (major == 12 && minor >= 6 ? 1 : 0);
}

bool runs_on(const ptx::Code& code, unsigned arch) {
  if (code.exact_arch) return code.arch == arch;
  return code.arch <= arch && (code.is_ptx || code.arch / 10 == arch / 10);
}

std::string demangle(const std::string& name) {
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> text{
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free};
  return text ? text.get() : name;
}

[[noreturn]] void refuse_code(const ptx::Error& cause, cudaError_t error) {
  note(this_thread().call + std::string{": "} + cause.what());
  throw Refusal{error};
}

}  // namespace

void Module::read() {
  if (image_ == nullptr) return;
  try {
    codes_ = ptx::read_program(image_);
  } catch (const ptx::Error& error) {
    refuse_code(error, cudaErrorInvalidKernelImage);
  }
  image_ = nullptr;
}

const ptx::Code& Module::choose(Simulator& sim, unsigned arch) {
  read();
  try {
    return ptx::choose_ptx(codes_, arch);
  } catch (const ptx::Error& error) {
    sim.unsupported(error.what());
  }
}

const ptx::Module& Module::code(Simulator& sim, unsigned arch) {
  const ptx::Code& chosen = choose(sim, arch);
  try {
    return parsed_.try_emplace(&chosen, chosen.text).first->second;
  } catch (const ptx::Error& error) {
    refuse_code(error, cudaErrorInvalidPtx);
  }
}

void Module::require_suitable(const Device& device, int driver_version) const {
  cudaError_t error = cudaErrorNoKernelImageForDevice;
  for (const ptx::Code& code : codes_) {
    if (!runs_on(code, device.arch)) continue;
    if (!code.is_ptx || code.ptx_version <= newest_ptx(driver_version)) return;
    error = cudaErrorUnsupportedPtxVersion;
  }
  if (error == cudaErrorNoKernelImageForDevice) {
    note("a module has no code for device " + std::to_string(device.index) + ", which is sm_" +
         std::to_string(device.arch) + " (--arch changes that)");
  }
  throw Refusal{error};
}

const Module::Instance& Module::load(Simulator& sim, const Device& device) {
  if (const auto loaded = instances_.find(device.index); loaded != instances_.end()) return loaded->second;
  read();
  require_suitable(device, sim.settings.driver_version);
  Instance instance{&code(sim, device.arch), choose(sim, device.arch).arch, {}};

  const auto& variables = instance.code->variables();
  std::vector<std::shared_ptr<Allocation>> fresh(variables.size());
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const ptx::Variable& variable = variables[i];
    if (const auto shared = managed_.find(variable.name); shared != managed_.end()) {
      instance.variables.push_back(shared->second);
      continue;
    }
    fresh[i] = sim.allocate(variable.managed ? Space::managed : Space::device,
                            std::max<std::size_t>(variable.size, 1),
                            "the variable " + demangle(variable.name), device.index);
    fresh[i]->internal = true;
    storage_.push_back(fresh[i]);
    instance.variables.push_back(fresh[i]->base);
    if (variable.managed) managed_.emplace(variable.name, fresh[i]->base);
  }
  try {
    for (std::size_t i = 0; i < variables.size(); ++i) {
      if (fresh[i])
        instance.code->initialize(i, instance.variables, {fresh[i]->bytes().get(), variables[i].size});
    }
  } catch (const ptx::Error& error) {
    refuse_code(error, cudaErrorInvalidPtx);
  }
  return instances_.emplace(device.index, std::move(instance)).first->second;
}

std::shared_ptr<Allocation> Module::variable(Simulator& sim, const Device& device, std::string_view name) {
  const Instance& instance = load(sim, device);
  const auto& variables = instance.code->variables();
  const auto found = std::ranges::find(variables, name, &ptx::Variable::name);
  if (found == variables.end()) return nullptr;
  return sim.memory.find(instance.variables[static_cast<std::size_t>(found - variables.begin())]);
}

void Module::unload(Simulator& sim, std::optional<int> device) {
  for (const auto& allocation : storage_) {
    if (!device || (allocation->device == device && !allocation->on_host())) sim.free_now(*allocation);
  }
  std::erase_if(storage_, [](const auto& allocation) { return allocation->released; });
  std::erase_if(instances_, [&](const auto& entry) { return !device || entry.first == device; });
  if (!device) managed_.clear();
}

const ptx::Kernel& Function::declaration(Simulator& sim, const Device& device) {
  try {
    const ptx::Kernel* kernel = module->code(sim, device.arch).find_kernel(name);
    require(kernel != nullptr, cudaErrorSymbolNotFound);
    return *kernel;
  } catch (const ptx::Error& error) {
    sim.unsupported(demangle(name) + ": " + error.what());
  }
}

const ptx::Kernel& Function::load(Simulator& sim, const Device& device) {
  if (!on_device[device.index].loaded) sim.may_hold_up_threads(device.index);
  module->load(sim, device);
  const ptx::Kernel& kernel = declaration(sim, device);
  on_device[device.index].loaded = true;
  return kernel;
}

int Function::shared_limit(const Device& device, const ptx::Kernel& kernel) {
  const OnDevice& state = on_device[device.index];
  return state.function_shared_limit.value_or(state.kernel_shared_limit.value_or(
      default_shared_bytes - static_cast<int>(kernel.static_shared_bytes)));
}

std::string_view Function::readable_name() {
  static auto* const names = new std::set<std::string>;
  if (readable_name_.empty()) readable_name_ = *names->insert(demangle(name)).first;
  return readable_name_;
}

std::shared_ptr<Allocation> Program::find_variable(Simulator& sim, const void* symbol) const {
  std::shared_ptr<Allocation> found;
  if (const auto entry = variables.find(symbol); entry != variables.end()) {
    found = entry->second.module->variable(sim, sim.current_device(), entry->second.name);
  } else if (auto managed = sim.memory.find(address_of(symbol)); managed && managed->internal) {
    found = std::move(managed);
  }
  require(found != nullptr, cudaErrorInvalidSymbol);
  return found;
}

}  // namespace sluice::sim
