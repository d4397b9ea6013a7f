// Stands in for Nsight Systems: NVTX loads it, and it writes down what it is told.
#include <mutex>
#include <string>
#include <utility>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCudaRt.h>

namespace {

std::mutex mutex;
std::string notes;

int note(const std::string& line) {
  const std::scoped_lock lock{mutex};
  notes += line + '\n';
  return 0;
}

int push(nvtxDomainHandle_t /*domain*/, const nvtxEventAttributes_t* range) {
  return note(std::string{"push "} + range->message.ascii);
}
int pop(nvtxDomainHandle_t /*domain*/) { return note("pop"); }
void name_stream(cudaStream_t /*stream*/, const char* name) { note(std::string{"name "} + name); }

template <class Function>
void attach(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module, int id,
            Function* function) {
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  callbacks.GetModuleFunctionTable(module, &table, &size);
  *table[id] = reinterpret_cast<NvtxFunctionPointer>(function);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name.
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const auto& callbacks = *static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  attach(callbacks, NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePushEx, push);
  attach(callbacks, NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePop, pop);
  attach(callbacks, NVTX_CB_MODULE_CUDART, NVTX_CBID_CUDART_NameCudaStreamA, name_stream);
  return 1;
}

extern "C" void take_notes(std::string* to) {
  const std::scoped_lock lock{mutex};
  *to = std::exchange(notes, {});
}
