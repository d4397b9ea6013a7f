// Mistakes that must not compile, each beside the use that must.
#include <cstddef>
#include <type_traits>
#include <utility>

#include <sluice/sluice.hpp>

namespace test {
namespace {

using sluice::Future;

static_assert(std::is_constructible_v<Future<int>, Future<int>&>);
static_assert(!std::is_constructible_v<Future<float>, Future<int>&>);

template <class F>
concept Pollable = requires { std::declval<F>().poll(); };
static_assert(Pollable<Future<int>&> && !Pollable<Future<int>>);

template <class T, class... Args>
concept Settable = requires(sluice::Promise<T> promise, Args... args) { promise.set_value(args...); };
static_assert(Settable<const int*, int*> && !Settable<int*, const int*>);
static_assert(Settable<void> && !Settable<void, int>);

template <class L>
concept HasHandle = requires { std::declval<L>().handle(); };
static_assert(HasHandle<sluice::StreamLease&> && !HasHandle<sluice::StreamLease>);

template <class H>
concept Readable = requires { *std::declval<H>(); };
static_assert(Readable<sluice::Handoff<int>&> && !Readable<sluice::Handoff<int>>);

static_assert(std::is_copy_constructible_v<sluice::Output<int>>);
static_assert(!std::is_constructible_v<sluice::Output<int>, unsigned>);

static_assert(std::is_constructible_v<sluice::OnHost<int>, int&>);
static_assert(!std::is_constructible_v<sluice::OnHost<int>, int>);

// The members that take a passkey.
static_assert(!std::is_constructible_v<Future<float>, Future<int>::FutureBase>);
static_assert(!std::is_constructible_v<sluice::Channel<int>, std::nullptr_t>);
static_assert(!std::is_constructible_v<sluice::Frame, int, std::nullptr_t, int>);

template <class G, class... Key>
concept ShowsSpec =
    requires(G graph, Key... key) { graph.spec(key...); } || requires(G graph) { graph.spec({}); };
static_assert(ShowsSpec<sluice::Graph, sluice::detail::Passkey> && !ShowsSpec<sluice::Graph>);

}  // namespace
}  // namespace test
