#include <catch2/generators/catch_generators.hpp>

#include "streaming/support.hpp"

namespace test {

TEST_CASE("The checking mode names a producer that reads a download before it has arrived") {
  Runtime runtime{{.observe = {.check = true}}};
  Dam dam;
  IntGraph graph;
  graph.add("download", {"value"}, {"rows"}, [&](Context& ctx, int value) {
    dam.hold(ctx.stream());
    return ctx.download(filled(ctx, value));
  });
  graph.add("writer", {"value", "rows"}, {}, [](Context&, int way, const HostInts& rows) {
    if (way == 0) static_cast<void>(rows[3]);
    if (way == 1) static_cast<void>(rows.slice(4, 2).begin());
    if (way == 2) static_cast<void>(sluice::as_array(rows, sluice::Shape<2>{16, 16})(1, 1));
  });
  IntPipeline pipeline{runtime, std::move(graph)};
  const auto frame = pipeline.submit(GENERATE(0, 1, 2));
  const bool failed_at_once = frame.wait_for(std::chrono::seconds{5});
  dam.open();
  CHECK(failed_at_once);
  CHECK(contains(frame.status().message(), "'writer' reads a download before it has arrived"));
}

TEST_CASE("The checking mode lets a download be passed on, and read once it has arrived") {
  Runtime runtime{{.observe = {.check = true}}};
  IntGraph graph;
  graph.add("download", {"value"}, {"rows"},
            [](Context& ctx, int value) { return ctx.download(filled(ctx, value)); });
  graph.add("waits", {"rows"}, {"waited"}, [](Context& ctx, const HostInts& rows) {
    const HostInts again = ctx.download(ctx.upload(rows));
    sluice::check(cudaStreamSynchronize(ctx.stream()), "waiting");
    return rows[0] + again[0];
  });
  graph.add("on host", {"rows", "waited"}, {"total"},
            [](Context&, sluice::OnHost<HostInts> rows, int waited) { return value_of(*rows) + waited; });
  const auto total = graph.output<int>("total");
  IntPipeline pipeline{runtime, std::move(graph)};
  CHECK(shown(submit_all(pipeline, {1, 2, 3}), total) == Numbers{3, 6, 9});
}

TEST_CASE("In the checking mode a download that has not arrived holds no earlier values") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.observe = {.check = true}}};
  const auto download = [](Context& ctx) { return ctx.download(filled(ctx, 7)); };
  runtime.enqueue(download).wait();
  Dam dam;
  int early = 0;
  HostInts other = runtime.allocate_host<int>(2 * length);
  const auto future = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    HostInts rows = download(ctx);
    early = *rows.data();
    ctx.download(filled(ctx, 1), other.slice(0, length));
    other[length] = 2;  // This part is not being written.
    return rows;
  });
  dam.open();
  CHECK(value_of(future.get()) == 7);
  CHECK(early == -1);
}

TEST_CASE("The checking mode names a producer that takes a buffer which is still shared") {
  const bool check = GENERATE(true, false);
  Runtime runtime{{.observe = {.check = check}}};
  IntGraph graph;
  graph.source("samples");
  graph.add("alias", {"value", "samples"}, {"alias"}, [](Context&, int value, const Ints& samples) {
    return value == 1 ? samples.share() : sluice::SharedBuffer<int>{};
  });
  graph.add("scale", {"samples"}, {}, [](Context&, Ints&&) {});
  static_cast<void>(graph.output<sluice::SharedBuffer<int>>("alias"));
  IntPipeline pipeline{runtime, std::move(graph)};
  CHECK(message_of([&] { pipeline.submit(0).get(); }).empty());
  CHECK(contains(message_of([&] { pipeline.submit(1).get(); }),
                 "'scale' takes a buffer that is still shared") == check);
}

TEST_CASE("The checking mode reports an optional input that nothing makes") {
  const bool check = GENERATE(true, false);
  Runtime runtime{{.observe = {.check = check}}};
  const Reports reports;
  IntGraph graph;
  graph.add("sum", {"value", "vaule"}, {}, [](Context&, const int*, const int*) {});
  const IntPipeline pipeline{runtime, std::move(graph)};
  CHECK(contains(reports.text(), "'sum' may consume the product 'vaule', which nothing makes") == check);
  CHECK(!contains(reports.text(), "'value'"));
}

}  // namespace test
