#include "support/files.hpp"
#include "support/support.hpp"

namespace {

using Complex = std::complex<double>;

NDArray denseOf(const SparseMatrix& matrix) {
  SameDiff sd;
  const std::int64_t columns = matrix.shape[1];
  return sparseTensorDenseMatMul(sd.constant(matrix.indices),
                                 sd.constant(matrix.values.castTo(DataType::Complex128)), matrix.shape,
                                 sd.constant(NDArray::eye(columns, columns, DataType::Complex128)))
      .eval();
}

SparseMatrix read(const std::string& text) { return loadMatrixMarket(Folder().write("a.mtx", text)); }

const std::string banner = "%%MatrixMarket matrix coordinate real general\n";

}  // namespace

TEST_CASE("SciPy's Matrix Market files load in every form, and are saved without loss") {
  const Complex i(0, 1);
  const NDArray symmetric = NDArray::of<Complex>({3, 3}, {4, -1, 0, -1, 0, 3, 0, 3, 8});
  const std::map<std::string, std::pair<DataType, NDArray>> files = {
      {"general", {DataType::Float64, NDArray::of<Complex>({3, 2}, {2 / 3.0, 0, -1 / 3.0, 0, 0, 1})}},
      {"symmetric", {DataType::Int64, symmetric}},
      {"skew-symmetric",
       {DataType::Float64, NDArray::of<Complex>({3, 3}, {0, 0.5, 0, -0.5, 0, -1.5, 0, 1.5, 0})}},
      {"hermitian",
       {DataType::Complex128,
        NDArray::of<Complex>({3, 3}, {4, i - 1.0, 0, -i - 1.0, 0, 3.0 - 3.0 * i, 0, 3.0 + 3.0 * i, 8})}}};
  const Folder folder;
  for (const auto& [name, expected] : files) {
    for (const char* form : {".mtx", "_array.mtx"}) {
      CAPTURE(name, form);
      const SparseMatrix matrix = loadMatrixMarket("fixtures/arrays/" + name + form);
      CHECK(matrix.values.dataType() == expected.first);
      CHECK(equal(denseOf(matrix), expected.second));
      saveMatrixMarket(matrix, folder / "a.mtx");
      CHECK(equal(loadMatrixMarket(folder / "a.mtx").values, matrix.values));
      CHECK(equal(loadMatrixMarket(folder / "a.mtx").indices, matrix.indices));
    }
  }
  CHECK(equal(denseOf(loadMatrixMarket("fixtures/arrays/pattern.mtx")),
              NDArray::of<Complex>({3, 3}, {1, 0, 0, 1, 0, 0, 0, 1, 1})));
}

TEST_CASE("a Matrix Market file may be gzipped, or as an editor or Fortran saves it") {
  const std::string text =
      "\uFEFF%%matrixmarket MATRIX Coordinate Real General\r\n% caf\xE9\r\n\r\n 1\t2  1 \r\n1 2 +1.5D+2";
  for (const std::string& content : {text, gzipped(text)})
    CHECK(equal(denseOf(read(content)), NDArray::of<Complex>({1, 2}, {0, 150})));
}

TEST_CASE("a cut or lying Matrix Market file is refused with the line") {
  const auto refused = [](const std::string& text, const std::string& cause) {
    return refuses([&] { read(text); }, cause);
  };
  CHECK(refused(banner + "9 9 99999999999999\n1 1 1\n", "it promises 99999999999999 entries, but has 1"));
  CHECK(refused(banner + "2 2 1\n1 1 1\n2 2 2\n", "line 4 has another"));
  CHECK(refused(banner + "2 2 1\n0 1 1\n", "line 3 has the place (0, 1)"));
  CHECK(refused(banner + "2 2 1\n1 1 1,5\n", R"(line 3 has "1,5" where a number belongs)"));
  CHECK(refused(banner + "2 2 1\n1 1 1 2\n", R"(line 3 has "2" too many)"));
  CHECK(refused(banner + "2 2 1\n1 1", R"(line 3 has "" where)"));
  CHECK(refused(banner, "cut short"));
  CHECK(refused(replaced(banner, "general", "symmetric") + "2 2 2\n2 1 1\n1 2 1\n",
                "line 4 lists its other half too"));
  CHECK(refused("1 1 1\n", R"(a.mtx": its first line has "1")"));
  const SparseMatrix outside = {NDArray::of<int>({1, 2}, {0, 5}), doubles({1}), {2, 2}};
  CHECK(refuses([&] { saveMatrixMarket(outside, Folder() / "a.mtx"); }, "entry 0 is at [0, 5]"));
}

TEST_CASE("a Matrix Market file is read as leniently as by SciPy") {
  CHECK(equal(read(banner.substr(1) + "1 2 2\n1 1 1e-330\n1 2 -1e-9999\n").values, doubles({0, 0})));
  CHECK(refuses([] { read(banner + "1 1 1\n1 1 1e330\n"); }, "where a number belongs"));
  CHECK(read(replaced(banner, "real", "integer") + "1 1 1\n1 1 3.0\n").values.item<std::int64_t>() == 3);
  CHECK(equal(denseOf(read(replaced(banner, "general", "skew-symmetric") + "3 3 2\n1 2 5\n3 1 2\n")),
              NDArray::of<Complex>({3, 3}, {0, 5, -2, -5, 0, 0, 2, 0, 0})));
}
