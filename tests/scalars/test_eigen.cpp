#include <Eigen/Geometry>
#include <Eigen/LU>
#include <dodiff/eigen.hpp>

#include "support/support.hpp"

namespace {

/// Products of each kind that Eigen tells apart, some with plain doubles.
template <class T>
T mixture(const Eigen::MatrixX<T>& a) {
  const Eigen::MatrixXd plain = Eigen::VectorXd::LinSpaced(a.size(), -1, 1).reshaped(a.cols(), a.rows());
  const Eigen::VectorX<T> column = a * a.row(0).transpose();
  const Eigen::Matrix3<T> corner = a.template topLeftCorner<3, 3>();
  const Eigen::Vector3<T> turned = corner.inverse() * corner.col(0).cross(corner.col(1));
  const T inner = column.transpose() * column;
  return (a * plain * a * a.transpose()).trace() / 2 + (column.transpose() * a * 0.5).norm() + inner +
         (column * turned.transpose()).sum() + corner.determinant() + (a.array().sin() + 1).square().mean();
}

}  // namespace

TEST_CASE("a matrix keeps its elements' places in either storage order") {
  const NDArray expected = doubles({2, 3}, {1, 2, 3, 4, 5, 6});
  const Eigen::MatrixXd byColumns{{1, 2, 3}, {4, 5, 6}};
  Eigen::Matrix<double, 2, 3, Eigen::RowMajor> byRows = byColumns;
  CHECK(equal(fromEigen(byColumns), expected));
  CHECK(equal(fromEigen(byRows.array()), expected));
  CHECK(equal(fromEigen(byColumns.transpose().bottomRows(2)), doubles({2, 2}, {2, 5, 3, 6})));
  CHECK(equal(fromEigen(byColumns.row(1)), doubles({4, 5, 6})));
  CHECK(equal(fromEigen(Eigen::Vector2i(1, 2)), NDArray::of({2}, {1, 2})));
  CHECK(toEigen<double>(expected) == byColumns);
  CHECK(toEigen<double>(doubles({1, 2})) == Eigen::Vector2d(1, 2));
  CHECK(refuses([] { toEigen<float>(NDArray::ones({1, 1, 1})); }, "more axes"));

  NDArray borrowed = borrowEigen(byRows);
  asEigen<double>(borrowed)(0, 2) = 9;
  CHECK(byRows(0, 2) == 9);
  auto gappy = byRows.leftCols(2);
  CHECK(refuses([&] { borrowEigen(gappy); }, "gaps"));
}

TEST_CASE("a sparse derivative becomes a sparse matrix") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0, 2, 3}));
  const SparseDerivative slopes = sparseJacobian(x[Slice{1}] * x[Slice{0, -1}], {x});
  const Eigen::SparseMatrix<double> matrix = toEigen<double>(slopes, slopes.values.eval());
  CHECK(matrix.nonZeros() == 4);
  CHECK(Eigen::MatrixXd(matrix) == Eigen::MatrixXd{{2, 0, 0}, {0, 3, 2}});
  CHECK(refuses([&] { toEigen<double>(slopes, doubles({1})); }, "not as many"));
}

TEST_CASE("matrices of Real compute what those of double do, and have its derivatives") {
  const NDArray at = NDArray::normal({9, 10}, 1, 1, DataType::Float64);
  SameDiff sd;
  const SDVariable a = sd.var("a", at);
  CHECK(gives(fromEigen(sd, toEigen(a).transpose()), transpose(at)));
  const SDVariable y = fromReal(sd, mixture(toEigen(a)));
  CHECK(gives(y, NDArray::scalar(mixture(toEigen<double>(at))), 1e-13));

  const SDVariable slope = grad(y, a);
  const auto plain = [&](const std::vector<double>& point) {
    return mixture(toEigen<double>(doubles(at.shape(), point)));
  };
  const auto ours = [&](const std::vector<double>& point) {
    a.setArray(doubles(at.shape(), point));
    return slope.eval().toVector<double>();
  };
  CHECK(checkGradients(plain, ours, at.toVector<double>()));
}

TEST_CASE("borrowEigen takes a view that has no name") {
  Eigen::Matrix2d matrix{{1, 2}, {3, 4}};
  CHECK(equal(borrowEigen(matrix.col(1)), doubles({2, 4})));
  CHECK(equal(borrowEigen(Eigen::Map<Eigen::VectorXd>(matrix.data(), 3)), doubles({1, 3, 2})));
}
