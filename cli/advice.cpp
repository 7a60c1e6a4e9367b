#include "advice.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace dodiff::cli {
namespace {

using Phrase = std::pair<std::string_view, std::string_view>;

constexpr auto phrases = std::to_array<Phrase>({
    {"headerRow", "--header-row"},
    {"columnNames", "--column-names"},
    {"skipRows", "--skip-rows"},
    {"decimalMark", "--decimal-mark"},
    {"or delimiter", "or --delimiter"},
    {"set encoding", "set --encoding"},
    {"set quoted", "set --quoted"},
    {"set the option \"missing\"", "set --missing"},
    {"give the classes' names", "give the classes' names with --classes"},
    {"is for classes()", "can only be the --labels of a cross-entropy"},
    {"maxBytes", "--max-bytes"},
    {"import it with tieEqualWeights set to true, or to false",
     "open the ONNX file with --equal-weights tied, or with --equal-weights separate"},
    {"import it with tieEqualWeights set to false", "open the ONNX file with --equal-weights separate"},
    {"the option \"names\" leaves an array out", "choose the others with --arrays"},
    {"give the shapes of the inputs", "give the shapes of the inputs with --shape"},
    {"give its shape with the import", "give its shape with --shape"},
    {"give those with the import", "give those with --inputs"},
    {"with dropLast, ", "the model fixes the size of a batch, and "},
    {"; loadArrays or loadWeights reads it", ", so it is no model"},
    {"name another, or set resume to false. To train on from its weights, loadWeights from it, and name "
     "another",
     "or name another"},
    {"With a cluster or accumulate", "With --mpi or --accumulate"},
    {", as with setNonFiniteCheck", ""},
});

/// Of the text in double quotes that starts the message. It is the user's, so it stays as it is.
std::size_t quotedLength(std::string_view message) {
  for (std::size_t i = 1; message.starts_with('"') && i < message.size(); i += message[i] == '\\' ? 2 : 1) {
    if (message[i] == '"') return i + 1;
  }
  return 1;
}

}  // namespace

std::string inTermsOfFlags(std::string_view message) {
  std::string text;
  while (!message.empty()) {
    const auto* phrase =
        std::ranges::find_if(phrases, [&](const Phrase& each) { return message.starts_with(each.first); });
    const std::size_t length = phrase != phrases.end() ? phrase->first.size() : quotedLength(message);
    text += phrase != phrases.end() ? phrase->second : message.substr(0, length);
    message.remove_prefix(length);
  }
  return text;
}

}  // namespace dodiff::cli
