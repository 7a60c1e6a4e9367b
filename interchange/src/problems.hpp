#pragma once

#include <map>
#include <string>
#include <vector>

#include "autodiff/printable.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail::interchange {

/// All that stands in the way of an import or an export, for one message.
class Problems {
 public:
  /// `place` is the name of a node or a value. Problems with the same text share a line.
  void add(const std::string& text, const std::string& place) {
    const auto [found, isNew] = lineOf_.emplace(text, lines_.size());
    if (isNew) lines_.push_back({text, place});
    ++lines_[found->second].count;
  }

  bool empty() const { return lines_.empty(); }

  /// Throws unless there is none. `verb` is such as "imported".
  void report(std::string_view verb) const {
    constexpr std::size_t mostLines = 200;
    if (lines_.empty()) return;
    std::string message = fmt::format("{} cannot be {}:", lines_.size() == 1 ? "this" : "these", verb);
    for (std::size_t i = 0; i < std::min(lines_.size(), mostLines); ++i) {
      const auto& [text, place, count] = lines_[i];
      message += fmt::format("\n  {} (at \"{}\"{})", printable(text, 1000), printable(place, 200),
                             count == 1 ? "" : fmt::format(" and {} more", count - 1));
    }
    if (lines_.size() > mostLines) message += fmt::format("\n  and {} more", lines_.size() - mostLines);
    throw Error(message);
  }

 private:
  struct Line {
    std::string text, place;
    std::size_t count = 0;
  };

  std::vector<Line> lines_;
  std::map<std::string, std::size_t> lineOf_;
};

}  // namespace dodiff::detail::interchange
