// Instructions and the math library give what the host's arithmetic gives.
#include <algorithm>
#include <bit>
#include <cfenv>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "agree.cuh"

using std::isnan;

using S16 = short;
using S32 = int;
using U32 = unsigned;
using S64 = long long;
using U64 = unsigned long long;
using S128 = __int128;
using U128 = unsigned __int128;

template <class T>
__host__ __device__ bool divisible(T a, T b) {
  return b != 0 && (b != T(-1) || a != T(U64{1} << (8 * sizeof(T) - 1)));
}

template <class T>
T reversed(T value) {
  T result = 0;
  for (unsigned bit = 0; bit < 8 * sizeof(T); ++bit)
    result |= ((value >> bit) & 1) << (8 * sizeof(T) - 1 - bit);
  return result;
}

template <class F>
U32 bytewise(U32 a, U32 b, F function) {
  U32 result = 0;
  for (int shift = 0; shift < 32; shift += 8)
    result |= U32(function(a >> shift & 255, b >> shift & 255)) << shift;
  return result;
}

template <class T>
void check_integers() {
  SAME(T, T(U64(a) * U64(b) + U64(c) - U64(a ^ ~b)));
  SAME(T, divisible(a, b) ? T(a / b) : T(0));
  SAME(T, divisible(a, b) ? T(a % b) : T(0));
  SAME(T, T((a >> (b & (8 * sizeof(T) - 1))) ^ (U64(c) << (b & 15))));
  SAME(T, (a < b) + 2 * (a <= c) + 4 * (b == c) + 8 * (a > c && b != a) + 16 * (b >= c));
  SAME(T, T((a < b ? a : b) ^ (b > c ? b : c)));
  SAME(T, U64(S64(a)) + U64(S64(static_cast<signed char>(b))) + static_cast<unsigned short>(c));
  SAME(T, float(a));
  SAME(T, double(a));
}

void check_integer_intrinsics() {
  AGREE(S32, __mulhi(a, b), S32(S64(a) * b >> 32));
  AGREE(U32, __umulhi(a, b), U32(U64(a) * b >> 32));
  AGREE(S64, __mul64hi(a, b), S64(S128(a) * b >> 64));
  AGREE(U64, __umul64hi(a, b), U64(U128(a) * b >> 64));
  AGREE(U32, __umul24(a, b), (a & 0xffffff) * (b & 0xffffff));
  SAME(S32, S64(a) * b + c);
  SAME(U64, U64(((U128(a) << 64 | b) + (U128(b) << 64 | c) - (U128(c) << 64 | a)) >> 64));
  SAME(U64, U64((U128(a) << 64 | b) / (c | 1)));
  AGREE(U32, __usad(a, b, c), (a > b ? a - b : b - a) + c);
  AGREE(U64, __popcll(a) + 100 * __popc(b), std::popcount(a) + 100 * std::popcount(U32(b)));
  AGREE(U64, __clzll(a) + 100 * __clz(b), std::countl_zero(a) + 100 * std::countl_zero(U32(b)));
  AGREE(U32, __ffs(a), a == 0 ? 0 : std::countr_zero(a) + 1);
  AGREE(U64, __brevll(a) ^ __brev(b), reversed(a) ^ reversed(U32(b)));
  AGREE(U32, __funnelshift_l(a, b, c), U32((U64(b) << 32 | a) << (c & 31) >> 32));
  AGREE(U32, __funnelshift_rc(a, b, c), U32((U64(b) << 32 | a) >> std::min(c, 32U)));
  AGREE(U32, __byte_perm(a, b, 0x0527), b >> 24 | (a >> 8 & 0xff00) | (b << 8 & 0xff0000) | a << 24);
  AGREE(U32, __vaddus4(a, b), bytewise(a, b, [](U32 x, U32 y) { return std::min(x + y, 255U); }));
  AGREE(U32, __vabsdiffu4(a, b), bytewise(a, b, [](U32 x, U32 y) { return x > y ? x - y : y - x; }));
  AGREE(U32, __dp4a(a, 0x01020304U, c),
        c + 4 * (a & 255) + 3 * (a >> 8 & 255) + 2 * (a >> 16 & 255) + (a >> 24));
  AGREE(U32, __dp2a_hi(a, 0x03020000U, c), c + 2 * (a & 0xffff) + 3 * (a >> 16));
  AGREE(U32, __vsadu2(a, b),
        U32(std::abs(S32(a & 0xffff) - S32(b & 0xffff)) + std::abs(S32(a >> 16) - S32(b >> 16))));
  SAME(U32, __vimax3_s16x2_relu(a, b, c) ^ __viaddmin_u16x2(a, b, c) ^ __vimin_s32_relu(a, b));
  SAME(S64, (S64(U64(a) << 9) >> 40) ^ S64(U64(b) >> 13 & 0x3ff));
}

// The volatiles keep the arithmetic between the two changes of mode.
template <class T, class F>
auto rounded(int mode, T value, F function) {
  const volatile T a = value;
  std::fesetround(mode);
  const volatile auto result = function(a);
  std::fesetround(FE_TONEAREST);
  return result;
}

template <class I>
I clamped(long double whole) {
  using Limits = std::numeric_limits<I>;
  return I(std::clamp<long double>(whole, Limits::min(), Limits::max()));
}

#define ROUNDED(T, mode, on_device, on_host) \
  AGREE(T, on_device, rounded(mode, a, [&](T a) { return on_host; }))
#define NOT_NAN(x) (isnan(x) ? 0 : (x))
#define CHECK_MODE(r, mode, to_whole)                                              \
  ROUNDED(float, mode, __fadd_##r(a, b), a + b);                                   \
  ROUNDED(float, mode, __fmul_##r(a, b), a* b);                                    \
  ROUNDED(float, mode, __fdiv_##r(a, b), a / b);                                   \
  ROUNDED(float, mode, __fmaf_##r(a, b, c), std::fma(a, b, c));                    \
  ROUNDED(float, mode, __fsqrt_##r(a), std::sqrt(a));                              \
  ROUNDED(double, mode, __dsub_##r(a, b), a - b);                                  \
  ROUNDED(double, mode, __drcp_##r(a), 1 / a);                                     \
  ROUNDED(double, mode, __fma_##r(a, b, c), std::fma(a, b, c));                    \
  ROUNDED(double, mode, __double2float_##r(a), float(a));                          \
  ROUNDED(S32, mode, __int2float_##r(a), float(a));                                \
  ROUNDED(U64, mode, __ull2double_##r(a), double(static_cast<long double>(a)));    \
  AGREE(float, __float2int_##r(a), clamped<S32>(to_whole(NOT_NAN(a))));            \
  AGREE(double, __double2ull_##r(NOT_NAN(a)), clamped<U64>(to_whole(NOT_NAN(a)))); \
  SAME(float, __half2float(__float2half_##r(a)));                                  \
  SAME(float, __bfloat162float(__float2bfloat16_##r(a)))

void check_rounding() {
  CHECK_MODE(rn, FE_TONEAREST, std::nearbyint);
  CHECK_MODE(rz, FE_TOWARDZERO, std::trunc);
  CHECK_MODE(ru, FE_UPWARD, std::ceil);
  CHECK_MODE(rd, FE_DOWNWARD, std::floor);
}

__device__ float product_flushing_to_zero(float a, float b) {
  asm("mul.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

float flushed(float a) { return std::fpclassify(a) == FP_SUBNORMAL ? std::copysign(0.0F, a) : a; }

// The bounds are the CUDA programming guide's, plus one for the host's own rounding.
#define LIBRARY(T, ulps, function) \
  NEAR(T, (ulps) + 1, function(a), T(std::function(static_cast<long double>(a))))

template <class T>
void check_floats() {
  SAME(T, (a < b) + 2 * !(a <= c) + 4 * (b == c) + 8 * (a != c) + 16 * !(b > c) + 32 * (a >= b));
  SAME(T, copysign(fabs(a), -b));
  SAME(T, fmin(a, b) - fmax(a, c) + T(0));
  SAME(T, floor(a) + ceil(b) + trunc(c));
  SAME(T, rint(a) + round(b));
  SAME(T, fmod(a, b));
  LIBRARY(T, 2, sin);
  LIBRARY(T, 2, cos);
  LIBRARY(T, 4, tan);
  LIBRARY(T, 2, exp);
  LIBRARY(T, 1, log);
  LIBRARY(T, 2, tanh);
  LIBRARY(T, 2, erf);
  LIBRARY(T, 1, cbrt);
  LIBRARY(T, 2, asin);
  NEAR(T, 4, atan2(a, b), std::atan2(a, b));
  NEAR(T, 4, hypot(a, b), std::hypot(a, b));
  NEAR(T, 5, pow(a, b), std::pow(a, b));
  NEAR(T, 3, rsqrt(a), T(1 / std::sqrt(static_cast<long double>(a))));
}

// The toolkit's headers compute these in software on the host.
void check_halves() {
  SAME(float, float(__hadd_rn(__half(a), __half(b))));
  SAME(float, float(__hmul_rn(__half(a), __half(b))));
  SAME(float, float(__hsub_sat(__half(a), __half(b))) + 0.0F);
  AGREE(float, float(__hfma(__half(a), __half(b), __half(c))),
        float(__double2half(std::fma(double(__half(a)), double(__half(b)), double(__half(c))))));
  SAME(float, __hlt(__half(a), __half(b)) + 2 * __hgeu(__half(a), __half(c)));
  SAME(float, __half2int_rz(__half(a)) ^ __half2ushort_rz(__half(b)));
  SAME(S32, float(__int2half_rn(a)));
  SAME(double, float(__double2half(a)));
  SAME(float, __high2float(__hmul2_rn(__floats2half2_rn(a, b), __floats2half2_rn(b, c))));
  SAME(float, __low2float(__hsub2_rn(__floats2half2_rn(a, b), __hneg2(__floats2half2_rn(c, a)))));
  SAME(float, __hlt2_mask(__floats2half2_rn(a, b), __floats2half2_rn(b, c)));
  SAME(float, float(__hmul_rn(__nv_bfloat16(a), __nv_bfloat16(b))));
  SAME(float, __high2float(__hadd2_rn(__floats2bfloat162_rn(a, b), __floats2bfloat162_rn(b, c))));
}

int main() {
  check_integers<S16>();
  check_integers<S32>();
  check_integers<U32>();
  check_integers<S64>();
  check_integers<U64>();
  check_integer_intrinsics();
  check_rounding();
  check_floats<float>();
  check_floats<double>();
  AGREE(float, __saturatef(a), a > 0 ? std::min(a, 1.0F) : 0.0F);
  AGREE(float, product_flushing_to_zero(a, b), flushed(flushed(a) * flushed(b)));
  check_halves();
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
