#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "dodiff/train/history.hpp"

#include "autodiff/printable.hpp"
#include "curve_names.hpp"

namespace dodiff {
namespace {

constexpr int panelWidth = 400;
constexpr int panelHeight = 280;
constexpr std::size_t panelsAcross = 2;

// The plot's edges within its panel.
constexpr double left = 60;
constexpr double right = panelWidth - 20;
constexpr double top = 44;
constexpr double bottom = panelHeight - 44;

/// Blue and orange stay apart for colour-blind readers.
constexpr std::array colours = {"#1f66b3", "#d9730d"};
constexpr std::array roles = {"training", "validation"};

/// The text of an element, cut to what a panel holds.
std::string titleText(std::string_view name) {
  std::string text;
  for (const char byte : detail::printable(name, 24))
    text += byte == '&' ? "&amp;" : byte == '<' ? "&lt;" : byte == '>' ? "&gt;" : std::string(1, byte);
  return text;
}

/// 1, 2 or 5 times a power of ten, so that about five of them cover the span.
double roundStep(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 5)));
  const double share = span / 5 / power;
  return power * (share < 1.5 ? 1 : share < 3.5 ? 2 : share < 7.5 ? 5 : 10);
}

/// The vertical axis: logarithmic where the values are positive and span two powers of ten.
class Scale {
 public:
  Scale(double least, double most) : isLog_(least > 0 && most > 100 * least) {
    low_ = transformed(least);
    high_ = transformed(most);
    if (high_ - low_ <= 1e-4 * std::abs(high_) + 1e-300) {
      const double margin = std::abs(high_) < 1e-290 ? 1 : 0.05 * std::abs(high_);
      low_ -= margin;
      high_ += margin;
    }
    step_ = isLog_ ? std::ceil(roundStep(high_ - low_)) : roundStep(high_ - low_);
    low_ = std::floor(low_ / step_) * step_;
    high_ = std::ceil(high_ / step_) * step_;
  }

  double heightOf(double value) const {
    return std::lerp(bottom, top, (transformed(value) - low_) / (high_ - low_));
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (std::int64_t i = std::llround(low_ / step_); i <= std::llround(high_ / step_); ++i) {
      const double at = static_cast<double>(i) * step_;
      values.push_back(isLog_ ? std::pow(10, at) : at);
    }
    return values;
  }

 private:
  double transformed(double value) const {
    return isLog_ ? std::log10(std::clamp(value, 1e-300, 1e300)) : value;
  }

  bool isLog_;
  double low_, high_, step_;
};

/// What lies beyond this leaves a gap, as NaN does.
bool isDrawn(double value) { return std::abs(value) < 1e200; }

struct Panel {
  std::string_view title;
  std::array<const Curve*, 2> curves = {};  // by role
};

std::vector<Panel> panelsOf(const History& history) {
  std::vector<Panel> panels;
  for (const Curve& curve : history.curves) {
    const bool validates = curve.name.starts_with(detail::validationPrefix);
    const std::string_view title =
        std::string_view(curve.name).substr(validates ? detail::validationPrefix.size() : 0);
    auto panel = std::ranges::find(panels, title, &Panel::title);
    if (panel == panels.end()) panel = panels.insert(panel, {title});
    panel->curves[validates ? 1 : 0] = &curve;
  }
  return panels;
}

Scale scaleOf(const Panel& panel) {
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  for (const Curve* curve : panel.curves) {
    if (curve == nullptr) continue;
    for (const double value : curve->values) {
      if (!isDrawn(value)) continue;
      least = std::min(least, value);
      most = std::max(most, value);
    }
  }
  return least <= most ? Scale(least, most) : Scale(0, 1);
}

double placeOf(std::int64_t epoch, std::int64_t epochs) {
  return std::lerp(left, right,
                   epochs < 2 ? 0.5 : static_cast<double>(epoch - 1) / static_cast<double>(epochs - 1));
}

std::string axes(const Scale& scale, std::int64_t epochs) {
  std::string svg;
  for (const double tick : scale.ticks()) {
    svg += fmt::format(
        R"(<path d="M{0} {1:.1f}H{2}" stroke="#e4e4e4"/><text x="{3}" y="{4:.1f}" text-anchor="end">{5:g}</text>)"
        "\n",
        left, scale.heightOf(tick), right, left - 8, scale.heightOf(tick) + 4, tick);
  }
  const std::int64_t step = std::llround(roundStep(static_cast<double>(std::max<std::int64_t>(epochs, 5))));
  for (std::int64_t epoch = step; epoch <= epochs; epoch += step) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)"
                       "\n",
                       placeOf(epoch, epochs), bottom + 18, epoch);
  }
  return svg + fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">epoch</text>)"
                           "\n",
                           (left + right) / 2, bottom + 35);
}

/// A lone point has no line to it, so it is always a dot. In a short curve, all are.
std::string line(const std::vector<double>& values, const Scale& scale, std::int64_t epochs,
                 const char* colour) {
  const auto has = [&](std::int64_t i) { return i >= 0 && i < std::ssize(values) && isDrawn(values[i]); };
  std::string path;
  std::string dots;
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (!has(i)) continue;
    const double x = placeOf(i + 1, epochs);
    const double y = scale.heightOf(values[i]);
    path += fmt::format("{}{:.1f} {:.1f}", has(i - 1) ? 'L' : 'M', x, y);
    if (epochs <= 30 || (!has(i - 1) && !has(i + 1)))
      dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"/>)", x, y);
  }
  return fmt::format(R"(<path d="{0}" fill="none" stroke="{1}" stroke-width="2" stroke-linejoin="round"/>)"
                     "\n"
                     R"(<g fill="{1}">{2}</g>)"
                     "\n",
                     path, colour, dots);
}

std::string draw(const Panel& panel, std::int64_t epochs) {
  const Scale scale = scaleOf(panel);
  std::string svg =
      fmt::format(R"(<text x="{}" y="26" font-size="14" font-weight="bold" fill="#222">{}</text>)"
                  "\n",
                  left, titleText(panel.title)) +
      axes(scale, epochs);
  for (std::size_t role = 0; role < roles.size(); ++role) {
    if (panel.curves[role] == nullptr) continue;
    svg += line(panel.curves[role]->values, scale, epochs, colours[role]);
    svg +=
        fmt::format(R"(<text x="{}" y="26" text-anchor="end" fill="{}">{}</text>)"
                    "\n",
                    right - (role == 0 && panel.curves[1] != nullptr ? 70 : 0), colours[role], roles[role]);
  }
  return svg;
}

}  // namespace

std::string toSvg(const History& history) {
  const std::vector<Panel> panels = panelsOf(history);
  const std::size_t width = panelWidth * std::clamp<std::size_t>(panels.size(), 1, panelsAcross);
  const std::size_t height = panelHeight * std::max<std::size_t>(1, (panels.size() + 1) / panelsAcross);
  std::string svg =
      fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
                  R"(font-family="sans-serif" font-size="12" fill="#555">)"
                  "\n"
                  R"(<rect width="{0}" height="{1}" fill="white"/>)"
                  "\n",
                  width, height);
  for (std::size_t i = 0; i < panels.size(); ++i) {
    svg += fmt::format("<g transform=\"translate({} {})\">\n{}</g>\n", i % panelsAcross * panelWidth,
                       i / panelsAcross * panelHeight, draw(panels[i], history.epochs()));
  }
  return svg + "</svg>\n";
}

}  // namespace dodiff
