// What exportC writes and refuses: names, headers, linking, and the size of the source.

#include <algorithm>
#include <array>
#include <regex>

#include "exports.hpp"
#include "support/user_op.hpp"

namespace {

/// y = 2 x, of two elements.
struct Doubling {
  SameDiff sd;
  SDVariable x = sd.placeHolder("x", DataType::Float64, {-1});
  PlanSpec spec{.feeds = {{"x", doubles({0, 0})}}, .outputs = {2 * x}};
};

std::int64_t workspaceBytesIn(const std::filesystem::path& header) {
  const std::string text = contentOf(header);
  const std::string macro = "_WORKSPACE_BYTES ";
  return std::stoll(text.substr(text.find(macro) + macro.size()));
}

}  // namespace

TEST_CASE("two exports link into a C++ program, with no global that changes and nothing but libm") {
  const Folder folder;
  Doubling doubling;
  exportC(doubling.sd, doubling.spec, folder / "twice.c");
  SameDiff sd;
  const SDVariable b = sd.placeHolder("b", DataType::Int32, {});
  const SDVariable a = sd.placeHolder("a", DataType::Float64, {2});
  const SDVariable y = gather(cumsum(lgamma(a), 0), b);
  exportC(sd, {.feeds = {{"b", NDArray::scalar(0)}, {"a", doubles({0, 0})}}, .outputs = {y, y > 0}},
          folder / "Other_2.c");

  folder.write("main.cpp", R"(
#include <cmath>
#include <cstdlib>
#include "twice.h"
#include "twice.h"
#include "Other_2.h"
int main() {
  static Other_2_workspace declared;
  void* allocated = std::malloc(TWICE_WORKSPACE_BYTES);
  const double x[2] = {1.5, 2};
  const int32_t last = -1;
  double doubled[2], y;
  bool isPositive;
  if (twice(x, doubled, allocated) != TWICE_OK) return 1;
  if (Other_2(doubled, &last, &y, &isPositive, &declared) != OTHER_2_OK) return 1;
  std::free(allocated);
  return isPositive && std::abs(y - std::log(2 * 6)) < 1e-15 ? 0 : 1;
})");
  REQUIRE(succeeds(folder, strictC + "-O2 -fno-stack-protector -c twice.c Other_2.c"));
  CHECK(succeeds(folder,
                 "'" CXX_COMPILER "' -pedantic -Wall -Wextra -Werror main.cpp twice.o Other_2.o && ./a.out"));

  REQUIRE(succeeds(folder, "nm -P twice.o Other_2.o"));
  const std::string symbols = contentOf(folder / "printed");
  INFO(symbols);
  CHECK(!std::regex_search(symbols, std::regex(R"( [bBdDC] |alloc|lgamma\w* U|signgam|_\w+_\d+ T)")));
  CHECK(symbols.find("Other_2 T") != std::string::npos);
  CHECK(!succeeds(folder, strictC + "-ffast-math -c twice.c"));
}

TEST_CASE("no variable's name can break out of exported C") {
  SameDiff sd;
  PlanSpec spec;
  SDVariable total = sd.constant(doubles({0, 0}));
  for (const std::string& name : std::vector<std::string>{
           "*/ #error broken /*", "a?\?/", "line\n#error broken", "ends\\", "int", "workspace", "x.y", "x_y",
           "x/y", "x_y2", "größe", std::string("nul\0\xFF", 5), "$T @index( {} %s", "return status", "\"",
           std::string(5000, 'n')}) {
    const auto number = static_cast<double>(spec.feeds.size());
    spec.feeds[name] = doubles({number, 1});
    total =
        total + sd.placeHolder(name, DataType::Float64, {2}) * sd.var(name + "?\?/", doubles({2, number}));
    spec.outputs.push_back(total.rename("/*" + name));
  }
  Exports exports;
  exports.add(sd, spec);
  exports.compile("-O0");
  exports.checkAgainstPlan(0);
  for (const char* file : {"model0.c", "model0.h"}) {
    CHECK(std::ranges::all_of(contentOf(exports.folder / file), [](char letter) {
      return letter == '\n' || (letter >= ' ' && letter <= '~');
    }));
  }
}

TEST_CASE("exportC refuses a file's name that C cannot take, and takes those of its own variables") {
  const Folder folder;
  Doubling doubling;
  const auto refusesName = [&](const std::string& name, const std::string& cause) {
    return refuses([&] { exportC(doubling.sd, doubling.spec, folder / name); }, cause);
  };
  for (const char* name :
       {"my-model.c", "2nd.c", "größe.c", "a b.c", "a.b.c", "_a.c", "a_.c", "a__b.c", "a*.c"})
    CHECK(refusesName(name, "must be ASCII letters and digits"));
  for (const char* name : {"int.c", "class.c", "main.c", "exp.c", "tanhf.c", "y1.c", "math.c", "memcpy.c",
                           "size_t.c", "NAN.c", "M_PI.c", "INT8_MAX.c"})
    CHECK(refusesName(name, "has that name already"));
  for (const char* name : {"model.h", "model.cpp", "model", ".c"}) CHECK(refusesName(name, "must end in .c"));
  CHECK(refusesName("absent/model.c", "cannot be written"));
  CHECK(folder.fileCount() == 0);

  for (const std::string name : {"workspace", "status", "in0", "out0", "in_x", "c0", "t1", "MLP"}) {
    exportC(doubling.sd, doubling.spec, folder / (name + ".c"));
  }
  CHECK(succeeds(folder, strictC + "-fsyntax-only *.c"));
}

TEST_CASE("one error lists all that C cannot express, and leaves the files as they were") {
  const Folder folder;
  folder.write("model.c", "earlier source");
  folder.write("model.h", "earlier header");
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {2});
  const SDVariable w = sd.var("w", doubles({1, 2}));
  const int line = __LINE__;
  const SDVariable own = userOp(x, cube);
  const SDVariable drawn = cond(sum(x) > 0, [&] { return randomNormal(x); }, [&] { return x + 1; });
  const SDVariable z = cast(x, DataType::Complex128);
  const PlanSpec spec{
      .feeds = {{"x", doubles({1, 2})}}, .outputs = {own + drawn, z}, .updates = {{w, w + x}}};

  const std::string error = errorOf([&] { exportC(sd, spec, folder / "model.c"); });
  const auto at = [&](int after) { return " at test_c_files.cpp:" + std::to_string(line + after); };
  for (const std::string& part :
       std::vector<std::string>{"exportC", "mine at user_op.hpp", "is a user's op", "random_normal" + at(2),
                                "cast" + at(3) + ", which works on complex numbers", "the update of \"w\"",
                                "which is Complex128"}) {
    CAPTURE(error, part);
    CHECK(error.find(part) != std::string::npos);
  }
  CHECK(refuses([&] { exportC(sd, {.outputs = {x + 1}}, folder / "model.c"); }, "\"x\" is not fed"));
  CHECK(refuses([&] { exportC(sd, {.feeds = {{"x", doubles({1})}}, .outputs = {w}}, folder / "model.c"); },
                "but is fed"));
  CHECK(contentOf(folder / "model.c") == "earlier source");
  CHECK(contentOf(folder / "model.h") == "earlier header");

  std::filesystem::remove(folder / "model.h");
  std::filesystem::create_directory(folder / "model.h");
  CHECK(refuses([&] { exportC(sd, {.outputs = {w}}, folder / "model.c"); }, "its header"));
  CHECK(contentOf(folder / "model.c") == "earlier source");
  CHECK(folder.fileCount() == 2);
}

TEST_CASE("exported loops stay loops, and values share the workspace") {
  const Folder folder;
  const auto exportSteps = [&](std::int64_t length, std::int64_t width) {
    SameDiff sd;
    const auto step = [](const SDVariables& carry, const SDVariables&) {
      SDVariable y = carry[0];
      for (int i = 0; i < 10; ++i) y = sin(cumsum(y, 0));
      return Scanned{{y}};
    };
    const SDVariable y =
        scan({sd.placeHolder("x", DataType::Float32, {width})}, {}, step, {.length = length}).carry[0];
    exportC(sd, {.feeds = {{"x", NDArray::zeros({width})}}, .outputs = {y}}, folder / "model.c");
    return contentOf(folder / "model.c").size();
  };
  const std::size_t small = exportSteps(2, 2);
  CHECK(workspaceBytesIn(folder / "model.h") ==
        3 * 2 * sizeof(float));  // two values of the body, and the next carry
  CHECK(exportSteps(1000000, 1000) < small + 200);
  CHECK(workspaceBytesIn(folder / "model.h") == 3 * 1000 * sizeof(float));
}

TEST_CASE("an exported loop fills its state in place") {
  const Folder folder;
  SameDiff sd;
  const auto step = [](const SDVariables& carry, const SDVariables&) {
    return Scanned{{scatterUpdate(carry[0], carry[1], 2 * gather(carry[0], carry[1] - 1)), carry[1] + 1}};
  };
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {1000});
  const SDVariable y = scan({x, sd.constant(NDArray::scalar(0))}, {}, step, {.length = 1000}).carry[0];
  exportC(sd, {.feeds = {{"x", NDArray::zeros({1000})}}, .outputs = {y}}, folder / "model.c");
  CHECK(workspaceBytesIn(folder / "model.h") < 100);
}

#ifdef PENDULUM_TO_C
TEST_CASE("the manual's C program prints what the manual says") {
  const std::string page = contentOf("../docs/export-c.md");
  const std::size_t start = page.find("```c\n#include") + 5;
  const Folder folder;
  folder.write("main.c", page.substr(start, page.find("```", start) - start));
  REQUIRE(succeeds(folder, "'" PENDULUM_TO_C "' && " + strictC + "-O2 main.c pendulum.c -lm && ./a.out"));
  // At rest at the bottom, the step is linear, and its Jacobian is [[1, 0.01], [-0.0981, 1]] to the tenth
  // power.
  std::array<double, 2> column = {1, 0};
  for (int i = 0; i < 10; ++i) column = {column[0] + 0.01 * column[1], column[1] - 0.0981 * column[0]};
  const std::string printed = contentOf(folder / "printed");
  CHECK(printed == "d angle / d angle = " + std::to_string(column[0]) + "\n");
  CHECK(page.find(printed.substr(0, printed.size() - 1)) != std::string::npos);
}
#endif
