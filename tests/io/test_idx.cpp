#include "support/files.hpp"
#include "support/support.hpp"

using namespace std::string_literals;

namespace {

NDArray read(const std::string& content) { return loadIdx(Folder().write("idx", content)); }

const std::string matrix = "\0\0\x08\x02\0\0\0\x02\0\0\0\x03\x01\x02\x03\x04\x05\xFF"s;

}  // namespace

TEST_CASE("IDX files of every type load, plain or gzipped") {
  const std::vector<std::pair<std::string, NDArray>> files = {
      {matrix, NDArray::of<std::uint8_t>({2, 3}, {1, 2, 3, 4, 5, 255})},
      {"\0\0\x09\0\xFE"s, NDArray::scalar<std::int8_t>(-2)},
      {"\0\0\x0B\0\xFF\0"s, NDArray::scalar(-256)},
      {"\0\0\x0C\0\x01\x02\x03\x04"s, NDArray::scalar(0x01020304)},
      {"\0\0\x0D\0\x3F\xC0\0\0"s, NDArray::scalar(1.5F)},
      {"\0\0\x0E\0\xC0\x04\0\0\0\0\0\0"s, NDArray::scalar(-2.5)},
      {"\0\0\x0D\x01\0\0\0\0"s, NDArray::zeros({0})},
  };
  for (const auto& [content, expected] : files) {
    CHECK(equal(read(content), expected));
    CHECK(equal(read(gzipped(content)), expected));
  }
}

TEST_CASE("an IDX file cut anywhere is refused") {
  for (const std::string& whole : {matrix, gzipped(matrix)}) {
    for (std::size_t length = 0; length < whole.size(); ++length) {
      CAPTURE(length);
      CHECK(refuses([&] { read(whole.substr(0, length)); }, "cut short"));
    }
  }
}

TEST_CASE("a damaged, lying or foreign IDX file is refused with the cause") {
  std::string damaged = gzipped(matrix);
  damaged[damaged.size() - 6] ^= 1;  // in the checksum
  const std::string huge = "\0\0\x0E\x02\0\xFF\xFF\xFF\0\xFF\xFF\xFF"s;
  CHECK(refuses([&] { read(damaged); }, "it is damaged: incorrect data check"));
  CHECK(refuses([&] { read(huge); }, "promises shape [16777215, 16777215]"));
  CHECK(refuses([&] { read(gzipped(huge)); }, "promises shape [16777215, 16777215]"));
  CHECK(refuses([&] { read(matrix + "x"); }, "holds more than"));
  CHECK(refuses([&] { read("<html>"); }, "not an IDX file"));
  CHECK(refuses([&] { read("\0\0\x07\0\0"s); }, "0x07 is not one of"));
  CHECK(refuses([] { loadIdx("no such file"); },
                R"(loadIdx: "no such file": it cannot be opened: No such file)"));
  CHECK(refuses([] { loadIdx("."); }, "Is a directory"));
}
