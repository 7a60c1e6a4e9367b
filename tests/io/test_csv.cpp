#include <array>

#include <unistd.h>

#include "support/files.hpp"
#include "support/support.hpp"

using namespace std::string_literals;

namespace {

using Texts = std::vector<std::string>;

CsvTable read(const std::string& text, const CsvOptions& options = {}) {
  return loadCsv(Folder().write("data.csv", text), options);
}

NDArray column(const std::string& text, const CsvOptions& options = {}) {
  return read(text, options).numbers({"x"}, {DataType::Float64}).reshape({-1});
}

Report refusesColumn(const std::string& text, const std::string& cause) {
  return refuses([&] { column(text); }, cause);
}

const std::string clean = "width,price,kind\n1.5,1200.25,tea\n-2,0.125,café\n3e-2,7,tea\n";

}  // namespace

TEST_CASE("a CSV file as people really save it gives the arrays of a clean one") {
  const std::string body = clean.substr(clean.find('\n') + 1);
  const std::string european = "width;price;kind\r\n1,5;1.200,25;tea\r\n-2;0,125;café\r\n3E-02;7;tea\r\n";
  const std::map<std::string, std::string> files = {
      {"clean", clean},
      {"gzipped", gzipped(clean)},
      {"no last newline", clean.substr(0, clean.size() - 1)},
      {"semicolons and decimal commas", european},
      {"a byte-order mark and a title",
       "\uFEFFPrices, in euros, 2024;;\r\n;;\r\n" + european + ";;\r\n;;\r\n"},
      {"Excel's sep", "sep=;\r\n" + european},
      {"tabs and old Mac lines",
       "width\tprice\tkind\r1,5\t1\u00A0200,25\ttea\r\u22122\t,125\tcafé\r0,03\t7\ttea\r"},
      {"bars and spaces",
       " width | price | kind \n +1.5 | 1'200.25 | tea\u00A0\n -2. | .125 | café\n 0.03 | 7 | tea\n"},
      {"quotes",
       "\uFEFF\"width\",\"price\",\"kind\"\n\"1.5\",\"1,200.25\",\"tea\"\n\"-2\", \"0.125\" "
       ",\"café\"\n\"3e-2\",\"7\",\"tea\"\n"},
      {"quoted decimal commas",
       "width,price,kind\n\"1,5\",\"1200,25\",tea\n-2,\"0,125\",café\n\"0,03\",7,tea\n"},
      {"blank rows", "\n\n" + replaced(clean, "\n-2", "\n\n  \n,,\n-2") + "\n\n"},
      {"titles", "Sales of \"Acme\"\nexported 2024-01-05, 10:00\n\n" + clean},
      {"a title as wide as the table", "Tea, coffee, and more\n\n" + clean},
      {"comments", "# by hand, on Monday, twice\n# width,price,kind\n" + body},
      {"two files joined",
       "width,price,kind\n1.5,1200.25,tea\n\uFEFFwidth,price,kind\n" + body.substr(body.find('\n') + 1)},
      {"an index and a trailing delimiter",
       ",width,price,kind,\n0,1.5,1200.25,tea,\n1,-2,0.125,café,\n2,3e-2,7,tea,\n"},
      {"other columns, order and case",
       "Kind,note,Price,Width\ntea,\"a;b\nc\",1200.25,1.5\ncafé,,0.125,-2\ntea,\"5\"\" disk\",7,3e-2\n"},
      {"R's table",
       "\"width\"\t\"price\"\t\"kind\"\n\"1\"\t1.5\t1200.25\t\"tea\"\n\"2\"\t-2\t0.125\t\"café\"\n\"3\"\t0."
       "03\t7\t\"tea\"\n"},
      {"a stray quote", "width,price,kind,note\n1.5,1200.25,tea,5\" disk\n-2,0.125,café,\n3e-2,7,tea,x;y\n"},
  };
  for (const auto& [form, text] : files) {
    CAPTURE(form);
    const CsvTable table = read(text);
    CHECK(equal(table.numbers({"width", "price"}),
                NDArray::of<float>({3, 2}, {1.5F, 1200.25F, -2, 0.125F, 0.03F, 7})));
    const auto [labels, names] = table.classes("kind");
    CHECK(labels.toVector<std::int64_t>() == std::vector<std::int64_t>{1, 0, 1});
    CHECK(names == Texts{"café", "tea"});
  }
}

TEST_CASE("a table names its columns, and gives their texts") {
  const CsvTable table = read(",id,note,x\n0,7,\"a, \"\"b\"\"\",1\n1,8,,2\n");
  CHECK(table.rowCount() == 2);
  CHECK(table.columns() == Texts{"id", "note", "x"});
  CHECK(table.columnsExcept({"note"}) == Texts{"id", "x"});
  CHECK(table.texts("note") == Texts{"a, \"b\"", ""});
  CHECK(refuses([&] { table.columnsExcept({"y"}); },
                R"(no column is named "y"; row 1, taken as the header, has "", "id", "note", "x")"));
  CHECK(refusesColumn("x,y,x\n1,2,3\n", R"(columns 1 and 3 are both named "x")"));
  CHECK(equal(column("X,x\n1,2\n"), doubles({2})));
}

TEST_CASE("a doubt about the decimal mark is settled by the file, or else refused") {
  CHECK(equal(column("x,y\n1.234,a\n"), doubles({1.234})));
  CHECK(equal(column("x;y\n1.234;a\n0.5;b\n"), doubles({1.234, 0.5})));
  for (const std::string text : {"x;y\n1.234;2,5\n", "x,y\n\"1,234\",2.5\n"}) {
    CHECK(equal(read(text).numbers({"x", "y"}, {DataType::Float64}), doubles({1, 2}, {1234, 2.5})));
    CHECK(refusesColumn(text, "set decimalMark"));
  }
  CHECK(refusesColumn("x;tags\n1.250;1,2\n2.500;3\n", "set decimalMark"));
  CHECK(equal(column("x;y\n1.234;a\n1.234.567;b\n"), doubles({1234, 1234567})));
  CHECK(equal(column("x\n1,5\n2,25\n", {.delimiter = ';'}), doubles({1.5, 2.25})));
  CHECK(refusesColumn(
      "x;y\n7;a\n1.234;b\n",
      R"(row 3, column 1 ("x"): "1.234" is 1.234 with a decimal point, but 1234 with a decimal comma)"));
  CHECK(refusesColumn("x,y\n\"1,234\",a\n", "set decimalMark"));
  CHECK(equal(column("x,tags\n1.750,\"1,2\"\n"), doubles({1.75})));
  CHECK(refuses([] { read("x,y\n1.750,\"1,2\"\n").numbers({"x", "y"}); }, "set decimalMark"));
  CHECK(refusesColumn("section;x\n1.1;1.200\n", "set decimalMark"));
  CHECK(equal(column("x;y\n1.234;b\n", {.decimalMark = ','}), doubles({1234})));
  CHECK(refusesColumn("x;y\n1.5;a\n2,5;b\n", R"(row 3, column 1 ("x"): "2,5" is no number with '.')"));
}

TEST_CASE("an empty or unreadable cell is refused with its row and column") {
  CHECK(refusesColumn("Title\r\n\r\ny,x\r\n1,2\r\n\r\n3,\r\n",
                      R"(data.csv": row 6, column 2 ("x"): the cell is empty)"));
  CHECK(refusesColumn("y,x\n\"a\nb\",1\nc,NaN\n", R"(row 3, column 2 ("x"): the cell is "NaN")"));
  for (const std::string cell : {"12%", "1.2.3", "1 2", "0x10", "info", "2024-01-05", "1e", "-", "١"})
    CHECK(refusesColumn("y;x\n0;1\n0;" + cell + '\n', "row 3, column 2"));
  CHECK(refusesColumn("x,y\n1,2\n1,5,3\n4,5\n", R"(row 3, column 3: "3" lies beyond the 2 named columns)"));
  CHECK(refusesColumn("x,y\n1,a\n2,\"b\n3,c\n", "row 3, column 2: a quote is not closed"));
  CHECK(refusesColumn("x,y\n1,\"a\n2,\"b\"\n", "row 2, column 2: a quote"));
  CHECK(equal(read("x,y\n,1\nNA,2\n3,3\n").numbers({"x"}, {DataType::Float64, notANumber}),
              doubles({3, 1}, {notANumber, notANumber, 3})));
}

TEST_CASE("numbers are exact in their type, or refused") {
  const CsvTable table = read("big,whole,half,tiny,huge\n9007199254740993,3.0,0.5,1e-400,1e39\n");
  CHECK(table.numbers({"big", "whole"}, {DataType::Int64}).toVector<std::int64_t>() ==
        std::vector<std::int64_t>{9007199254740993, 3});
  CHECK(table.numbers({"tiny"}).item<float>() == 0);
  CHECK(refuses([&] { table.numbers({"half"}, {DataType::Int32}); }, "Int32 does not hold 0.5"));
  CHECK(refuses([&] { table.numbers({"big"}, {DataType::UInt8}); }, "UInt8 does not hold"));
  CHECK(refuses([&] { table.numbers({"huge"}); }, "Float32 does not hold 1e39"));
}

TEST_CASE("classes are in order, and are not split or invented unnoticed") {
  CHECK(read("id,y\n0,10\n1,9\n2,b\n3,-1\n").classes("y").names == Texts{"-1", "9", "10", "b"});
  CHECK(read("id,the\u00A0y\n0,a b\n1,a\u00A0b\n2,a \tb\n").classes("the y").names == Texts{"a b"});
  const auto refused = [](const std::string& text, const std::string& cause) {
    return refuses([&] { read(text).classes("y"); }, cause);
  };
  CHECK(refused("id,y\n0,cat\n1,Cat\n", R"(row 3, column 2 ("y"): "Cat" may be the class "cat")"));
  CHECK(refused("id,y\n0,1\n1,1.0\n", R"("1.0" may be the class "1")"));
  CHECK(refused("id,y\n0,cat\n1,NA\n", "if that is a class"));
  CHECK(refused("id,y\n0,cat\n1,\n2,cat\n", R"(row 3, column 2 ("y"): the cell is empty)"));
  const CsvTable table = read("id,y\n0,a\n1,A\n");
  CHECK(table.classes("y", {.names = {"A", "b", "a"}}).labels.toVector<std::int64_t>() ==
        std::vector<std::int64_t>{2, 0});
  CHECK(refuses([&] { table.classes("y", {.names = {"a"}}); }, R"("A" is none of the classes "a")"));
}

TEST_CASE("no row is shifted, dropped or gained unnoticed") {
  CHECK(refusesColumn("x,y,z\n1,2,3\n5,6\n", "row 3, column 2: the row ends here, but there are 3 columns"));
  CHECK(equal(column("# x y\n1 10\n2 20\n", {.delimiter = ' '}), doubles({1, 2})));
  CHECK(refusesColumn("x\n1\n\"\"\n2\n", R"(row 3, column 1 ("x"): the cell is empty)"));
  const std::string report = "name,x\n,cm\na,1\nb,2\nTotal,3\n\n";
  CHECK(refusesColumn(report, R"(row 5, column 1: "Total" looks like a row of totals)"));
  CHECK(equal(column(report, {.skipRows = {2, -1}}), doubles({1, 2})));
  CHECK(equal(column(report, {.headerRow = 1, .skipRows = {2}}), doubles({1, 2, 3})));
  CHECK(equal(column("x,y\nTrue,0\nFALSE,1\n"), doubles({1, 0})));
}

TEST_CASE("a file with no header loses no row") {
  for (const std::string text : {"1,2\n3,4\n", "1.5,a\n3,b\n", "39,low\n50,high\n"}) {
    CHECK(refusesColumn(text, "row 1 looks like its header, but has numbers"));
    CHECK(column(text, {.columnNames = {"x", "y"}}).shape() == Shape{2});
  }
  CHECK(read("2019,2020\n3,4\n", {.headerRow = 1}).columns() == Texts{"2019", "2020"});
  CHECK(equal(column("a,b\n3,4\n", {.headerRow = 1, .columnNames = {"y", "x"}}), doubles({4})));
  CHECK(equal(column("x\n1\n\n2.5\n"), doubles({1, 2.5})));
}

TEST_CASE("other encodings are read when they are named") {
  const std::string windows = "x,caf\xE9\n1,2\n";
  const std::string wide = "\xFF\xFEx\0\t\0y\0\n\0"s + "1\0\t\0"s + "2\0"s;
  CHECK(refusesColumn(windows, "line 1 is not UTF-8 text"));
  CHECK(refusesColumn(wide, "set encoding"));
  CHECK(read(windows, {.encoding = "WINDOWS-1252"}).columns() == Texts{"x", "café"});
  CHECK(equal(column(wide, {.encoding = "UTF-16"}), doubles({1})));
  CHECK(refuses([] { read(clean, {.encoding = "Klingon"}); }, "no encoding named"));
  // These two hold a letter back, in case an accent follows.
  CHECK(read("id,y\n1,\xE0\xE1", {.encoding = "WINDOWS-1255"}).texts("y") == Texts{"\u05D0\u05D1"});
  CHECK(read("id,y\n1,ba", {.encoding = "WINDOWS-1258"}).texts("y") == Texts{"ba"});
}

TEST_CASE("what is no table, or is past a limit, is refused") {
  CHECK(refusesColumn(" \n,,\n", "it is empty"));
  CHECK(refusesColumn("x,y\n", "no row below its header"));
  CHECK(refusesColumn("PK\3\4 and so on", "such as a workbook"));
  CHECK(refusesColumn(gzipped(clean).substr(0, 40), "cut short"));
  CHECK(refusesColumn("x" + std::string(1'000'000, ',') + "\n", "more than 1000000 columns"));
  CHECK(refuses([] { read(clean, {.delimiter = '"'}); }, "the delimiter cannot be"));
  const Folder folder;
  std::filesystem::resize_file(folder.write("large.csv", clean), (1U << 30U) + 1);
  CHECK(refuses([&] { loadCsv(folder / "large.csv"); }, "more than 1 GiB"));
}

TEST_CASE("an infinity is a number in a floating type") {
  const std::string text = "x,y\ninf,0\n-Inf,0\n+Infinity,0\n1.5,0\n";
  CHECK(equal(column(text), doubles({infinity, -infinity, infinity, 1.5})));
  CHECK(refuses([&] { read(text).numbers({"x"}, {DataType::Int64}); }, "Int64 does not hold inf"));
  CHECK(read("year,inf\n2020,1.5\n").columns() == Texts{"year", "inf"});
}

TEST_CASE("plain TSV and a spreadsheet's are each read as what they are") {
  const auto texts = [](const std::string& rows, const CsvOptions& options = {}) {
    return read("x\ttext\n" + rows, options).texts("text");
  };
  CHECK(texts("1\t\"Jaws\" is good\n2\t5\" disk\n") == Texts{"\"Jaws\" is good", "5\" disk"});
  CHECK(texts("1\t\"never closed\n2\tb\n") == Texts{"\"never closed", "b"});
  CHECK(texts("1\t\"two\nlines\"\n2\t\"a\tb \"\"c\"\"\"\n") == Texts{"two\nlines", "a\tb \"c\""});
  CHECK(loadCsv(Folder().write("one.tsv", "text\n\"Jaws\" is good\n\"Up\" too\n")).rowCount() == 2);
  CHECK(loadCsv(Folder().write("one.tsv", "text\na, b\nc, d\n")).texts("text") == Texts{"a, b", "c, d"});
  CHECK(refuses([&] { texts("1\t\"a\n2\n3\tc\"\n4\td\n"); }, "enclose what looks like several rows"));

  const std::string merged = "1\t\"a\n2\tb\n3\tc\"\n4\td\n";
  CHECK(refuses([&] { texts(merged); }, "2 rows if quotes enclose cells, and 4 if they do not; set quoted"));
  CHECK(texts(merged, {.quoted = false}) == Texts{"\"a", "b", "c\"", "d"});
  CHECK(texts(merged, {.quoted = true}) == Texts{"a\n2\tb\n3\tc", "d"});

  const std::string enclosed = "\"1\"\t\"Jaws\"\n2\tb\n";
  CHECK(refuses([&] { texts(enclosed); }, R"(row 2, column 2 ("text"): the quotes of)"));
  CHECK(refuses([&] { read("x\ttext\n" + enclosed).classes("text"); }, "set quoted"));
  CHECK(equal(column("x\ttext\n" + enclosed), doubles({1, 2})));
  CHECK(texts(enclosed, {.quoted = false}) == Texts{"\"Jaws\"", "b"});
  CHECK(read("x,text\n1,\"a\n2,b\n", {.quoted = false}).texts("text") == Texts{"\"a", "b"});
}

TEST_CASE("a table comes through a pipe, plain or gzipped") {
  for (const std::string& content : {clean, gzipped(clean)}) {
    std::array<int, 2> ends{};
    REQUIRE(pipe(ends.data()) == 0);
    REQUIRE(write(ends[1], content.data(), content.size()) == std::ssize(content));
    close(ends[1]);
    CHECK(loadCsv("/dev/fd/" + std::to_string(ends[0])).texts("kind") == Texts{"tea", "café", "tea"});
    close(ends[0]);
  }
}
