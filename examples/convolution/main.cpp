// Finds the brightest stars in one region of a noisy picture. It convolves the region with a star's shape by
// FFT, ranks the peaks with Thrust, and checks both against direct sums on the host.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>
#include <vector>

#include "stars.hpp"

namespace {

constexpr int height = 60;
constexpr int width = 90;
// The region to search.
constexpr int top = 11;
constexpr int left = 23;
constexpr int rows = 36;
constexpr int columns = 47;
// A star covers this many pixels on each side of its centre.
constexpr int reach = 2;
constexpr int side = 2 * reach + 1;
constexpr std::size_t wanted = 4;

// It is lopsided, so that a filter that had been mirrored by mistake would give other numbers.
float star(int dy, int dx) {
  return std::exp(-static_cast<float>(dy * dy + dx * dx) / 3 + static_cast<float>(dx) / 8);
}

std::vector<float> make_picture() {
  std::mt19937 random{1};
  std::vector<float> picture(std::size_t{height} * width);
  for (float& pixel : picture) pixel = std::uniform_real_distribution<float>{0, 1}(random);
  // The brightest lies outside the region.
  const std::vector<stars::Peak> sky{{9, 5, 8}, {7, 30, 60}, {6, 13, 25}, {5, 41, 37}, {4, 20, 44}};
  for (const auto& [brightness, y, x] : sky) {
    for (int dy = -reach; dy <= reach; ++dy) {
      for (int dx = -reach; dx <= reach; ++dx)
        picture[(y + dy) * width + x + dx] += brightness * star(dy, dx);
    }
  }
  return picture;
}

// Convolving with the mirror image of a star is correlating with the star.
std::vector<float> make_filter() {
  std::vector<float> filter;
  for (int dy = -reach; dy <= reach; ++dy) {
    for (int dx = -reach; dx <= reach; ++dx) filter.push_back(star(-dy, -dx));
  }
  return filter;
}

float direct_sum(const std::vector<float>& picture, int y, int x) {
  float sum = 0;
  for (int v = std::max(y - reach, 0); v <= std::min(y + reach, rows - 1); ++v) {
    for (int u = std::max(x - reach, 0); u <= std::min(x + reach, columns - 1); ++u) {
      sum += picture[(top + v) * width + left + u] * star(v - y, u - x);
    }
  }
  return sum;
}

std::vector<stars::Peak> direct_peaks(const std::vector<float>& picture) {
  std::vector<stars::Peak> peaks;
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; ++x) {
      const float here = direct_sum(picture, y, x);
      bool highest = true;
      for (int v = std::max(y - 1, 0); v <= std::min(y + 1, rows - 1); ++v) {
        for (int u = std::max(x - 1, 0); u <= std::min(x + 1, columns - 1); ++u) {
          highest = highest && direct_sum(picture, v, u) <= here;
        }
      }
      if (highest) peaks.push_back({here, static_cast<unsigned>(y), static_cast<unsigned>(x)});
    }
  }
  std::ranges::sort(peaks, std::greater{}, &stars::Peak::height);
  peaks.resize(wanted);
  return peaks;
}

}  // namespace

int main() try {
  const std::vector<float> picture = make_picture();
  sluice::Runtime runtime;
  sluice::FftPlanPool plans{runtime};

  const auto found = runtime.enqueue([&](sluice::Context& ctx) {
    auto image = ctx.allocate_pitched<float>(sluice::Shape{height, width});
    ctx.upload(picture, image);
    const auto filter = as_array(ctx.upload(make_filter()), sluice::Shape{side, side});
    const stars::Image region = image.region({top, left}, {rows, columns}).share();

    const stars::Image smooth = stars::convolve(ctx, plans, region, filter.share());
    sluice::Buffer<stars::Peak> peaks = stars::find_peaks(ctx, smooth);
    stars::rank(ctx, peaks);
    return std::pair{ctx.download(smooth), ctx.download(peaks.slice(0, wanted))};
  });

  const auto& [smooth, peaks] = found.get();
  for (const stars::Peak& peak : peaks) {
    std::cout << "a peak of " << peak.height << " at row " << top + peak.y << ", column " << left + peak.x
              << '\n';
  }

  const auto close = [](float a, float b) { return std::abs(a - b) < 1e-3F; };
  bool right =
      std::ranges::equal(peaks, direct_peaks(picture), [&](const stars::Peak& a, const stars::Peak& b) {
        return a.y == b.y && a.x == b.x && close(a.height, b.height);
      });
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; ++x) right = right && close(smooth(y, x), direct_sum(picture, y, x));
  }
  std::cout << (right ? "The host's direct sums agree.\n" : "The host's direct sums DISAGREE.\n");
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
