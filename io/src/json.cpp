#include "json.hpp"

#include <clocale>

namespace dodiff::detail {
namespace {

/// The parser reads a fraction by strtod, and knows of a locale's decimal point only its first byte.
class PlainLocale {
 public:
  PlainLocale() = default;
  PlainLocale(const PlainLocale&) = delete;
  PlainLocale& operator=(const PlainLocale&) = delete;
  ~PlainLocale() {
    uselocale(earlier_);
    freelocale(plain_);
  }

 private:
  locale_t plain_ = newlocale(LC_ALL_MASK, "C", nullptr);
  locale_t earlier_ = uselocale(plain_);  // of this thread alone
};

}  // namespace

Json parseJson(std::string_view text) {
  constexpr int deepest = 8;
  int depth = 0;
  bool isQuoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') isQuoted = !isQuoted;
    if (text[i] == '\\') ++i;
    if (isQuoted || i == text.size()) continue;
    depth += text[i] == '[' || text[i] == '{' ? 1 : text[i] == ']' || text[i] == '}' ? -1 : 0;
    if (depth > deepest) fail("it is damaged: its JSON is nested more than {} deep", deepest);
  }
  const PlainLocale locale;
  return Json::parse(text);
}

std::string jsonText(const Json& json) {
  try {
    return json.dump();
  } catch (const Json::type_error&) {
    fail("names and attributes must be UTF-8 text, but one in {:.200} is not",
         json.dump(-1, ' ', false, Json::error_handler_t::replace));
  }
}

std::int64_t integerIn(const Json& json) {
  if (!json.is_number_integer() || (json.is_number_unsigned() && json.get<std::uint64_t>() > INT64_MAX))
    fail("it is damaged: {:.60} stands for a whole number of 64 bits", json.dump());
  return json.get<std::int64_t>();
}

std::vector<std::int64_t> integersIn(const Json& json) {
  std::vector<std::int64_t> integers;
  for (const Json& each : json.get_ref<const Json::array_t&>()) integers.push_back(integerIn(each));
  return integers;
}

}  // namespace dodiff::detail
