#include "lowering.hpp"
namespace sluice::sim::ptx {
void add_async_copies(Lowerings&) {}
}  // namespace sluice::sim::ptx
