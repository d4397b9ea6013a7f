// Each block is a mistake, which mistakes.sh compiles alone. Its comment is part of the one error to expect.
#include <sluice/pipeline/graph.hpp>

using sluice::Context;  // NOLINT(misc-unused-using-decls): only the mistakes use it.

void function_mistakes([[maybe_unused]] sluice::Graph& graph) {
#ifdef TOO_FEW_NAMES  // one name for each parameter
  graph.add("sum", {"a"}, {"total"}, [](Context&, int a, int b) { return a + b; });
#endif
#ifdef UNNAMED_RESULT  // one for each value returned
  graph.add("same", {"a"}, {}, [](Context&, int a) { return a; });
#endif
#ifdef NO_CONTEXT  // write [](sluice::Context& ctx, const T& input, ...)
  graph.add("same", {"a"}, {"b"}, [](int a) { return a; });
#endif
#ifdef MUTABLE  // cannot be mutable
  graph.add("count", {}, {"count"}, [count = 0](Context&) mutable { return ++count; });
#endif
#ifdef WRITES_INPUT  // write const T& to read a product, or T&& to take it
  graph.add("raise", {"a"}, {}, [](Context&, int& a) { ++a; });
#endif
}
