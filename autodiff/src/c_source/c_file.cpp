#include "c_source/c_file.hpp"

#include <algorithm>

#include "c_source/c_text.hpp"
#include "c_source/status.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

/// The paragraph that defines a helper, or nothing.
std::string_view definitionIn(std::string_view helpers, const std::string& mark) {
  while (!helpers.empty()) {
    const std::string_view paragraph = helpers.substr(0, helpers.find("\n\n"));
    const std::size_t first = paragraph.find('@');
    if (first != std::string_view::npos && paragraph.substr(first).starts_with(mark)) return paragraph;
    helpers.remove_prefix(std::min(paragraph.size() + 2, helpers.size()));
  }
  return {};
}

}  // namespace

std::string CFunction::call(const Arguments& arguments) const {
  std::string list;
  for (const std::size_t place : taken) list += (list.empty() ? "" : ", ") + arguments(place);
  return fmt::format("{}({})", name, list);
}

std::string CFunction::statement(const Arguments& arguments) const {
  return canFail ? fmt::format("if ((status = {}) != 0) return status;\n", call(arguments))
                 : call(arguments) + ";\n";
}

std::string CFile::define(std::string_view kind, std::string_view before, std::string_view after,
                          std::string_view comment) {
  const auto [place, isNew] = places_.try_emplace(fmt::format("{}@{}", before, after), definitions_.size());
  if (isNew) {
    const int number = ++counts_[std::string(kind)];
    definitions_.push_back(
        {&place->first, fmt::format("{}_{}_{}", name_, kind, number), std::string(comment)});
  }
  return definitions_[place->second].name;
}

CFunction CFile::defineFunction(std::string_view kind, const std::vector<CParameter>& offered,
                                std::string_view body) {
  const std::unordered_set<std::string_view> mentioned = identifiersIn(body);
  CFunction function{{}, {}, mentioned.contains("return")};
  std::string list;
  for (std::size_t i = 0; i < offered.size(); ++i) {
    if (!mentioned.contains(offered[i].name)) continue;
    function.taken.push_back(i);
    list += fmt::format("{}{} {}", list.empty() ? "" : ", ", offered[i].type, offered[i].name);
  }
  const std::string rest = fmt::format("({}) {{\n{}\n{}\n{}\n}}", list.empty() ? "void" : list,
                                       mentioned.contains("status") ? "int status;" : "", body,
                                       function.canFail ? "return 0;" : "");
  function.name = define(kind, function.canFail ? "static int " : "static void ", indented(rest));
  return function;
}

std::string CFile::expanded(std::string_view text, const CCode& code) {
  std::string result;
  for (std::size_t mark = text.find_first_of("$@"); mark != std::string_view::npos;
       mark = text.find_first_of("$@")) {
    const std::string_view rest = text.substr(mark + 1);
    const std::string_view name =
        rest.substr(0, std::ranges::find_if_not(rest, isInCIdentifier) - rest.begin());
    result += text.substr(0, mark);
    result += text[mark] == '$' ? word(name, code) : defineHelper(name, code);
    text = rest.substr(name.size());
  }
  return result += text;
}

void CFile::appendTo(std::string& source) const {
  for (const auto& [text, name, comment] : definitions_) {
    const std::size_t mark = text->find('@');
    source.append("\n").append(comment).append(*text, 0, mark).append(name).append(*text, mark + 1);
  }
}

std::string CFile::word(std::string_view name, const CCode& code) {
  if (const auto own = std::ranges::find(code.words, name, &CCode::Word::name); own != code.words.end())
    return expanded(own->text, code);
  const bool isSingle = code.type == DataType::Float32;
  if (name == "T") return std::string(cTypeOf(code.type));
  if (name == "Total") return std::string(cTotalOf(code.type));
  if (name == "Bits") return fmt::format("uint{}_t", 8 * sizeOf(code.type));
  if (name == "f") return isSingle ? "f" : "";
  if (name == "EPSILON") return isSingle ? "FLT_EPSILON" : "DBL_EPSILON";
  if (name == "TINY") return isSingle ? "FLT_MIN" : "DBL_MIN";
  if (std::ranges::count(cStatuses, name, &CStatus::name) == 0)
    fail("a step's C has the unknown word ${}", name);
  return fmt::format("{}_{}", inCapitals(name_), name);
}

std::string CFile::defineHelper(std::string_view name, const CCode& code) {
  const std::string mark = fmt::format("@{}(", name);
  std::string_view text = definitionIn(code.helpers, mark);
  if (text.empty()) text = definitionIn(sharedHelpers(), mark);
  if (text.empty()) fail("C has no function {}", name);
  text.remove_prefix(text.find_first_not_of('\n'));
  const std::size_t start = text.find('@');
  const std::string rest = indented(expanded(text.substr(start + 1 + name.size()), code));
  return define(name, expanded(text.substr(0, start), code), rest);
}

}  // namespace dodiff::detail
