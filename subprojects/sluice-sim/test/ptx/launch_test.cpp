#include <chrono>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "bench.hpp"

namespace sluice::sim::ptx {
namespace {

using Catch::Matchers::ContainsSubstring;
using Ranges = Bench::Ranges;

/// Launches `body` with the address of 4096 zero bytes in `base`, and `base + 4 * tid` in `mine`.
struct Trial {
  explicit Trial(const std::string& body, unsigned threads = 64, unsigned blocks = 1)
      : module{R"(.version 8.0 .target sm_90 .address_size 64
          .extern .func malloc;
          .extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
          .global .b8 words[4] = {110, 111};
          .func forever { call forever; }
          .entry trial(.param .u64 buffer) {
            .reg .b64 base, mine, x, y;  .reg .b32 tid, a, b;  .reg .pred p;
            .shared .b32 tile[4];  .local .b32 stack[4];
            ld.param.u64 base, [buffer];  mov.u32 tid, %tid.x;  mad.wide.u32 mine, tid, 4, base;)" +
               body + "}"},
        launch{module, *module.find_kernel("trial"), bench.configure(module, blocks, threads, {base})} {}

  Progress run() { return launch.run(bench, 1'000'000); }
  std::uint32_t& word(std::uint64_t index) { return *bench.host<std::uint32_t>(base + (4 * index)); }

  void run_to_end() {
    Progress progress = Progress::yielded;
    while (progress == Progress::yielded || progress == Progress::spinning) progress = run();
    INFO(launch.fault().message);
    REQUIRE(progress == Progress::finished);
  }

  Bench bench;
  std::uint64_t base = bench.allocate(4096);
  Module module;
  Launch launch;
};

Fault fault_of(const std::string& body) {
  Trial trial{body};
  REQUIRE(trial.run() == Progress::faulted);
  return trial.launch.fault();
}

TEST_CASE("Consecutive accesses are reported as one range of each kind") {
  Trial trial{R"(ld.global.u32 a, [mine];  st.u32 [mine+1000], a;
                 ld.volatile.global.u32 a, [base+2000];  red.global.add.u32 [base+3000], 1;)",
              70};
  trial.run_to_end();
  CHECK(trial.bench.ranges[Access::read] == Ranges{{trial.base, 280}});
  CHECK(trial.bench.ranges[Access::write] == Ranges{{trial.base + 1000, 280}});
  CHECK(trial.bench.ranges[Access::atomic_read] == Ranges{{trial.base + 2000, 4}});
  CHECK(trial.bench.ranges[Access::atomic_write] == Ranges{{trial.base + 3000, 4}});
}

TEST_CASE("Interleaved accesses are reported exactly, and merge when they fill the gaps") {
  Trial trial{"st.global.u8 [mine+1], 1;  ld.global.u16 a, [mine+2];  ld.global.u16 a, [mine];"};
  trial.run_to_end();
  Ranges bytes;
  for (std::uint64_t thread = 0; thread < 64; ++thread) bytes.emplace_back(trial.base + (4 * thread) + 1, 1);
  CHECK(trial.bench.ranges[Access::write] == bytes);
  CHECK(trial.bench.ranges[Access::read] == Ranges{{trial.base, 256}});
}

TEST_CASE("A bad access names its address and thread") {
  const Fault fault = fault_of("st.global.u32 [mine+3900], 1;");
  CHECK((fault.kind == Fault::Kind::out_of_bounds && fault.global && fault.access == Access::write));
  CHECK((fault.address % 8192 == 4096 && fault.size == 4 && fault.thread.x == 49));
  CHECK(fault_of("ld.global.u32 a, [mine+2];").kind == Fault::Kind::misaligned);
  CHECK(fault_of("ld.global.v2.u32 {a, b}, [base+4];").kind == Fault::Kind::misaligned);
  CHECK_THAT(fault_of("ld.shared.u32 a, [tile+16];").message, ContainsSubstring("shared address 0x10"));
  CHECK_THAT(fault_of("st.local.u32 [stack+16], 1;").message, ContainsSubstring("local address 0x10"));
  CHECK(fault_of("ld.param.u64 x, [buffer+8];").kind == Fault::Kind::out_of_bounds);
  CHECK(fault_of("cvta.shared.u64 x, tile;  ld.global.u32 a, [x];").kind == Fault::Kind::out_of_bounds);
}

TEST_CASE("Traps, failed assertions and endless recursion fault") {
  CHECK(fault_of("setp.eq.u32 p, tid, 37;  @p trap;").thread.x == 37);
  CHECK(fault_of("call forever;").kind == Fault::Kind::stack_overflow);
  const Fault fault = fault_of(R"(.param .b64 text;  .param .b32 line;  st.param.b64 [text], words;
      st.param.b32 [line], 12;  call __assertfail, (text, text, line, text, text);)");
  CHECK(fault.kind == Fault::Kind::assertion);
  CHECK(fault.message == "no:12: no: Assertion `no` failed");
}

TEST_CASE("What the simulator lacks faults by name, and only when reached") {
  CHECK_THAT(fault_of("tex.1d.v4.f32.s32 {a, a, a, a}, [x, {b}];").message, ContainsSubstring("tex.1d"));
  CHECK_THAT(fault_of("add.sideways.s32 a, a, a;").message, ContainsSubstring("add.sideways"));
  CHECK_THAT(fault_of("ld.sideways.u32 a, [base];").message, ContainsSubstring("ld.sideways"));
  CHECK_THAT(fault_of("call malloc;").message, ContainsSubstring("malloc"));
  Trial{"ret;  wgmma.fence.sync.aligned;"}.run_to_end();
}

TEST_CASE("Barriers that cannot open are a deadlock, but threads that exit do not count") {
  CHECK(fault_of("shr.u32 a, tid, 5;  bar.sync a;").kind == Fault::Kind::deadlock);
  CHECK(fault_of("setp.lt.u32 p, tid, 16;  @p bar.warp.sync -1;  bar.sync 0;").kind == Fault::Kind::deadlock);
  Trial{"setp.gt.u32 p, tid, 20;  @p exit;  bar.warp.sync -1;  bar.sync 0;"}.run_to_end();
}

TEST_CASE("Each block finds its shared and local memory poisoned") {
  Trial trial{R"(ld.shared.u32 a, [tile];  ld.local.u32 b, [stack];  st.global.v2.u32 [base], {a, b};
                 st.shared.u32 [tile], 0;  st.local.u32 [stack], 0;)",
              1, 2};
  trial.run_to_end();
  CHECK((trial.word(0) == 0xffffffff && trial.word(1) == 0xffffffff));
}

TEST_CASE("A kernel that polls a flag says that it spins, and ends once the flag is set") {
  Trial trial{"again: ld.acquire.sys.u32 a, [base];  setp.eq.u32 p, a, 0;  @p bra again;"};
  CHECK(trial.run() == Progress::spinning);
  CHECK(trial.run() == Progress::spinning);
  trial.word(0) = 1;
  CHECK(trial.run() == Progress::finished);
}

TEST_CASE("A busy kernel yields when its budget runs out, and resumes") {
  Trial trial{
      "mov.u32 a, 0;  again: add.u32 a, a, 1;  setp.lt.u32 p, a, 1000;  @p bra again;  st.u32 [mine], a;"};
  CHECK(trial.launch.run(trial.bench, 100) == Progress::yielded);
  CHECK(trial.word(0) == 0);
  trial.run_to_end();
  CHECK(trial.word(63) == 1000);
}

TEST_CASE("Blocks that wait for later blocks get them") {
  Trial trial{R"(red.add.u32 [base], 1;
                 again: ld.relaxed.gpu.u32 a, [base];  setp.lt.u32 p, a, 2000;  @p bra again;)",
              40, 50};
  CHECK(trial.run() == Progress::finished);
}

TEST_CASE("A lane that waits busily for another lane lets it run") {
  Trial trial{R"(setp.eq.u32 p, tid, 0;  @p bra set;  mov.u32 b, 0;
                 again: add.u32 b, b, 1;  st.u32 [mine], b;  ld.volatile.u32 a, [base];
                 setp.eq.u32 p, a, 0;  @p bra again;  ret;
                 set: st.volatile.u32 [base], 1;)",
              2};
  CHECK(trial.run() == Progress::finished);
}

TEST_CASE("Clocks and sleeps follow real time") {
  const auto start = std::chrono::steady_clock::now();
  Trial{R"(mov.u64 y, %globaltimer;  add.u64 y, y, 2000000;
           again: mov.u64 x, %globaltimer;  setp.lt.u64 p, x, y;  @p bra again;
           nanosleep.u32 1000000;  bra end;  end:)",
        1}
      .run_to_end();
  CHECK(std::chrono::steady_clock::now() - start >= std::chrono::milliseconds{3});
}

TEST_CASE("A bulk copy completes the phase of its memory barrier") {
  Trial trial{R"(.shared .align 16 .b8 rows[32];  .shared .b64 gate;
      mbarrier.init.shared.b64 [gate], 1;  mbarrier.arrive.expect_tx.shared.b64 _, [gate], 32;
      mbarrier.try_wait.parity.shared.b64 p, [gate], 0;  @p trap;
      cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [rows], [base+32], 32, [gate];
      mbarrier.try_wait.parity.shared.b64 p, [gate], 0;  @!p trap;
      cp.async.bulk.global.shared::cta.bulk_group [base], [rows+16], 16;)",
              1};
  trial.word(12) = 7;
  trial.run_to_end();
  CHECK(trial.word(0) == 7);
  CHECK(trial.bench.ranges[Access::read] == Ranges{{trial.base + 32, 32}});
}

}  // namespace
}  // namespace sluice::sim::ptx
