#include "plot.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <stdexcept>
#include <system_error>

#include <fmt/core.h>

#include "text.hpp"

namespace matched_filter {
namespace {

constexpr int page_width = 880;
constexpr int top_margin = 44;
constexpr int bottom_margin = 24;
constexpr int row_height = 196;
constexpr int panel_top = 30;
constexpr int panel_height = 140;
constexpr std::size_t close_up_reach = 181;  // Samples on either side of the peak.
constexpr std::array colours{"#1f6fb2", "#c8501e", "#2a8a57", "#8550a8"};

struct Panel {
  int left;
  int width;
  int ticks;
  int points;
};
constexpr Panel whole_panel{56, 540, 8, 270};
constexpr Panel close_up_panel{620, 240, 5, 121};

Plot::Curve thin_out(std::span<const double> series, std::size_t first, std::size_t end, double rate,
                     const Panel& panel) {
  const std::size_t count = end - first;
  const std::size_t points = std::min<std::size_t>(count, panel.points);
  Plot::Curve curve{first / rate, (end - 1) / rate, {}};
  for (std::size_t i = 0; i < points; ++i) {
    const auto stretch = series.begin() + first;
    curve.heights.push_back(
        *std::max_element(stretch + i * count / points, stretch + (i + 1) * count / points));
  }
  return curve;
}

/// 1, 2 or 5 times a power of ten, such that `range` holds at most `ticks` of them.
double tick_step(double range, int ticks) {
  const double unit = std::pow(10, std::floor(std::log10(range / ticks)));
  for (const int factor : {1, 2, 5}) {
    if (range / (factor * unit) <= ticks) return factor * unit;
  }
  return 10 * unit;
}

std::string label(double x, double y, std::string_view anchor, std::string_view xml) {
  return fmt::format("<text x=\"{:.0f}\" y=\"{:.0f}\" text-anchor=\"{}\">{}</text>\n", x, y, anchor, xml);
}

std::string draw(const Plot::Curve& curve, const Panel& panel, double most, const char* colour) {
  constexpr int base = panel_top + panel_height;
  const auto y_of = [&](double snr) { return base - snr / most * panel_height; };
  std::string grid;
  std::string labels;
  const double snr_step = tick_step(most, 5);
  for (int i = 0; i * snr_step <= most; ++i) {
    const double y = y_of(i * snr_step);
    grid += fmt::format("M{} {:.1f}h{}", panel.left, y, panel.width);
    if (&panel == &whole_panel)
      labels += label(panel.left - 6, y + 4, "end", fmt::format("{:g}", i * snr_step));
  }
  const double time_step = tick_step(curve.end - curve.start, panel.ticks);
  for (auto i = std::llround(std::ceil(curve.start / time_step)); i * time_step <= curve.end; ++i) {
    const double x = panel.left + (i * time_step - curve.start) / (curve.end - curve.start) * panel.width;
    grid += fmt::format("M{:.1f} {}v{}", x, panel_top, panel_height + 4);
    labels += label(x, base + 17, "middle", fmt::format("{:.10g}", i * time_step));
  }
  std::string points;
  for (std::size_t i = 0; i < curve.heights.size(); ++i) {
    const double x = panel.left + static_cast<double>(i * panel.width) / (curve.heights.size() - 1);
    points += fmt::format(" {:.4g},{:.1f}", x, y_of(curve.heights[i]));
  }
  return fmt::format(
      "<path d=\"{0}\" stroke=\"#e2e5e9\"/>\n{1}"
      "<path d=\"M{2} V{3} H{4}\" fill=\"{5}\" fill-opacity=\".18\"/>\n"
      "<path d=\"M{2}\" fill=\"none\" stroke=\"{5}\" stroke-width=\"1.2\" stroke-linejoin=\"round\"/>\n",
      grid, labels, points, base, panel.left, colour);
}

}  // namespace

void Plot::add(const SignalSource& signal, std::span<const Match> matches, std::span<const double> series) {
  const std::size_t best = best_of(matches);
  const std::size_t length = series.size() / matches.size();
  const auto own = series.subspan(best * length, length);
  const std::size_t peak = matches[best].sample;
  // Peaks that nearly coincide share their close-up's time axis, which shows the delay between detectors.
  if (rows_.empty() || std::max(peak, centre_) - std::min(peak, centre_) > close_up_reach / 2) centre_ = peak;
  const std::size_t first = centre_ - std::min(centre_, close_up_reach);
  const std::size_t end = std::min(length, centre_ + close_up_reach + 1);
  rows_.push_back({signal.name, best, matches[best], thin_out(own, 0, length, inputs_.rate, whole_panel),
                   thin_out(own, first, end, inputs_.rate, close_up_panel)});
}

std::string Plot::svg() const {
  const std::size_t height = top_margin + rows_.size() * row_height + bottom_margin;
  std::string text = fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {0} {1}\" width=\"{0}\" height=\"{1}\" "
      "font-family=\"sans-serif\" font-size=\"12\" fill=\"#444c56\">\n"
      "<rect width=\"{0}\" height=\"{1}\" fill=\"#fff\"/>\n"
      "<text x=\"{2}\" y=\"28\" font-size=\"17\" font-weight=\"bold\" fill=\"#1c2128\">"
      "Signal-to-noise ratio of the best template</text>\n",
      page_width, height, whole_panel.left);
  // One scale for all rows, so that they can be compared by eye.
  const double highest = std::ranges::max(rows_, {}, [](const Row& row) { return row.peak.snr; }).peak.snr;
  const double most = std::ceil(highest / tick_step(highest, 5)) * tick_step(highest, 5);
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    const Row& row = rows_[i];
    const char* const colour = colours.at(i % colours.size());
    text += fmt::format("<g transform=\"translate(0 {})\">\n", top_margin + i * row_height);
    text += label(whole_panel.left, panel_top - 9, "start",
                  fmt::format(R"(<tspan font-weight="bold" fill="{}">{}</tspan> against {})", colour,
                              xml_text(row.signal), xml_text(inputs_.template_names[row.template_index])));
    text += label(close_up_panel.left, panel_top - 9, "start",
                  fmt::format(R"(peak <tspan font-weight="bold">{:.2f}</tspan> at {:.4f} s)", row.peak.snr,
                              row.peak.sample / inputs_.rate));
    text += "<g transform=\"rotate(-90)\">" + label(-panel_top - panel_height / 2.0, 22, "middle", "SNR") +
            "</g>\n";
    text += draw(row.whole, whole_panel, most, colour) + draw(row.close_up, close_up_panel, most, colour) +
            "</g>\n";
  }
  for (const Panel& panel : {whole_panel, close_up_panel}) {
    text += label(panel.left + panel.width / 2.0, height - 14.0, "middle", "time (s)");
  }
  return text + "</svg>\n";
}

void Plot::save(const std::filesystem::path& path) const {
  if (rows_.empty()) throw std::runtime_error{fmt::format("plot {}: no signal to draw", path.string())};
  std::ofstream out{path};
  out << svg();
  out.close();
  if (!out) throw std::system_error{errno, std::generic_category(), "cannot write the plot " + path.string()};
}

}  // namespace matched_filter
