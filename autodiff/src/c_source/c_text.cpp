#include "c_source/c_text.hpp"

#include <algorithm>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

/// A long line is broken after its commas.
void appendWrapped(std::string& text, std::string_view line, std::size_t indent) {
  constexpr std::size_t longest = 110;
  for (std::size_t own = indent; !line.empty(); own = indent + 4) {
    const std::size_t comma = line.size() > longest ? line.rfind(", ", longest) : std::string_view::npos;
    const std::size_t end = comma == std::string_view::npos ? line.size() : comma + 1;
    text.append(own, ' ').append(line.substr(0, end)) += '\n';
    line.remove_prefix(std::min(end + 1, line.size()));
  }
}

}  // namespace

std::unordered_set<std::string_view> identifiersIn(std::string_view code) {
  std::unordered_set<std::string_view> identifiers;
  while (!code.empty()) {
    std::size_t length = std::ranges::find_if_not(code, isInCIdentifier) - code.begin();
    if (length != 0) {
      identifiers.insert(code.substr(0, length));
    } else {
      length = code.starts_with("/*") ? std::min(code.find("*/"), code.size()) : 1;
    }
    code.remove_prefix(length);
  }
  return identifiers;
}

std::string indented(std::string_view code) {
  std::string text;
  std::size_t depth = 0;
  bool goesOn = false;  // the last line left a statement open
  while (!code.empty()) {
    std::string_view line = code.substr(0, code.find('\n'));
    code.remove_prefix(std::min(line.size() + 1, code.size()));
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    if (line.empty()) continue;
    if (line.front() == '}') --depth;
    appendWrapped(text, line, 2 * depth + (goesOn ? 4 : 0));
    if (line.back() == '{') ++depth;
    goesOn = std::string_view("{};/").find(line.back()) == std::string_view::npos;
  }
  return text;
}

std::string quotedInComment(std::string_view text) {
  constexpr std::size_t mostBytes = 80;
  std::string quoted = "\"";
  for (const char letter : text.substr(0, mostBytes)) {
    const bool isPlain =
        letter >= ' ' && letter <= '~' && std::string_view("*?\\\"").find(letter) == std::string_view::npos;
    quoted += isPlain ? std::string(1, letter) : fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
  }
  return quoted + (text.size() > mostBytes ? "...\"" : "\"");
}

std::string inCapitals(std::string_view name) {
  std::string capitals(name);
  for (char& letter : capitals) {
    if (letter >= 'a' && letter <= 'z') letter += 'A' - 'a';
  }
  return capitals;
}

}  // namespace dodiff::detail
