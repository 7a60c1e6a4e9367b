// C source as text: its identifiers, its layout, and users' names inside it.
#pragma once

#include <string>
#include <string_view>
#include <unordered_set>

namespace dodiff::detail {

/// Whatever the locale.
constexpr bool isInCIdentifier(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_';
}

/// The identifiers and keywords outside comments. They are views of the code.
std::unordered_set<std::string_view> identifiersIn(std::string_view code);

/// Indents each line by the braces that are open, and drops empty lines.
std::string indented(std::string_view code);

/// Any bytes, in quotation marks, as they can stand in a comment: they cannot end it, open another, form a
/// trigraph, or join two lines.
std::string quotedInComment(std::string_view text);

std::string inCapitals(std::string_view name);

/// Throws unless C and C++ let a program define a function and a header of this name.
void requireFreeInC(const std::string& name);

}  // namespace dodiff::detail
