#include "op_table/table.hpp"

namespace dodiff::test {
namespace {

using In = const SDVariables&;

/// Well conditioned, with a Hermitian part that is positive definite.
SDVariable dominant(const SDVariable& x) { return x / 8 + 2 * diag(onesLike(diagonal(x))); }

SDVariable adjointOf(const SDVariable& x) { return conj(matrixTranspose(x)); }

/// Vectors are fixed only up to a sign or phase, so the rows use what does not depend on that.
SDVariable scaledColumns(const SDVariable& vectors, const SDVariable& values) {
  return vectors * expandDims(cast(values, vectors.dataType()), -2);
}

SDVariable byEigh(In x) {
  const auto [values, vectors] = eigh(x[0]);
  return matmul(scaledColumns(vectors, sin(values)), adjointOf(vectors));
}

SDVariable bySvd(In x) {
  const auto [u, s, vh] = svd(x[0]);
  return matmul(scaledColumns(u, sin(s)), vh);
}

SDVariable byQr(In x) {
  const auto [q, r] = qr(x[0]);
  return concat({reshape(q, {-1}), reshape(r, {-1})});
}

void addFactorizationRows(std::vector<Row>& rows) {
  const auto squares = each({{3, 3}, {0, 0}, {0, 2, 2}, {1, 1}, {2, 2, 2}, {70, 5, 5}, {2, 13, 13}});
  // A draw of [2, 2, 3] starts with two columns that are nearly parallel, where the gradient of qr loses
  // digits.
  const auto oblongs = each({{4, 3}, {2, 2, 4}, {3, 3}, {0, 2}, {2, 0}, {1, 1}, {3, 1}, {2, 13, 9}});
  const auto systems = shaped({{{3, 3}, {3, 2}},
                               {{2, 2, 2}, {2}},
                               {{2, 1, 2, 2}, {3, 2, 1}},
                               {{0, 0}, {0, 2}},
                               {{2, 2}, {2, 0}},
                               {{1, 1}, {1}},
                               {{3, 37, 37}, {37, 5}}});
  rows.insert(rows.end(),
              {
                  {"matrixTranspose()", anyType, [](In x) { return matrixTranspose(x[0]); }, oblongs},
                  {"solve", differentiable, [](In x) { return solve(dominant(x[0]), x[1]); }, systems},
                  {"triangular_solve", differentiable,
                   [](In x) { return triangularSolve(dominant(x[0]), x[1]); }, systems},
                  {"triangularSolve() with options", differentiable,
                   [](In x) {
                     return triangularSolve(x[0] / 8, x[1],
                                            {.lower = false, .adjoint = true, .unitDiagonal = true});
                   },
                   systems},
                  {"inverse()", differentiable, [](In x) { return inverse(dominant(x[0])); }, squares},
                  {"det", differentiable, [](In x) { return det(x[0]); }, squares},
                  {"adjugate", differentiable, [](In x) { return registered("adjugate")({dominant(x[0])}); },
                   squares},
                  {"logdet", differentiable, [](In x) { return logdet(dominant(x[0])); }, squares},
                  {"log_abs_det", differentiable, [](In x) { return logAbsDet(-dominant(x[0])); }, squares},
                  {"cholesky", differentiable, [](In x) { return cholesky(dominant(x[0])); }, squares},
                  {"qr", differentiable, byQr, oblongs},
                  {"eigh", differentiable, byEigh, squares},
                  {"eigh() values", differentiable, [](In x) { return eigh(x[0]).values; }, squares},
                  {"svd", differentiable, bySvd, oblongs},
                  {"svd() values", differentiable, [](In x) { return svd(x[0]).s; }, oblongs},
              });
}

SDVariable byCompleteQr(In x) {
  const auto [q, r] = qr(x[0], {.complete = true});
  return concat({reshape(q, {-1}), reshape(r, {-1})});
}

SDVariable byLu(In x) {
  const auto [l, u, order] = lu(x[0]);
  return concat({reshape(l, {-1}), reshape(u, {-1}), cast(reshape(order, {-1}), l.dataType())});
}

void addFurtherRows(std::vector<Row>& rows) {
  const auto oblongs = each({{4, 2}, {2, 2, 4}, {3, 3}, {0, 2}, {2, 0}, {1, 1}, {3, 1}, {2, 13, 9}});
  const auto systems =
      shaped({{{4, 2}, {4, 3}}, {{2, 4}, {2}}, {{2, 3, 1}, {3, 1}}, {{2, 0}, {2}}, {{61, 9}, {61, 2}}});
  rows.insert(rows.end(), {
                              {"complete_qr", differentiable, byCompleteQr, oblongs},
                              {"lu", differentiable, byLu, oblongs},
                              {"lstsq()", differentiable, [](In x) { return lstsq(x[0], x[1]); }, systems},
                              {"matrixExp()", differentiable, [](In x) { return matrixExp(x[0]); },
                               each({{3, 3}, {0, 0}, {1, 1}, {3, 2, 2}, {2, 13, 13}})},
                              {"cross()", numeric, [](In x) { return cross(x[0], x[1]); },
                               shaped({{{2, 3}, {3}}, {{0, 3}, {1, 3}}, {{901, 3}, {901, 3}}})},
                          });
}

void addEinsumRows(std::vector<Row>& rows) {
  const auto add = [&](const std::string& equation, const std::vector<std::vector<Shape>>& cases) {
    rows.push_back(
        {"einsum() " + equation, numeric, [=](In x) { return einsum(equation, x); }, shaped(cases)});
  };
  add("bqhd,bkhd->bhqk",
      {{{2, 2, 3, 2}, {2, 3, 3, 2}}, {{1, 2, 1, 0}, {2, 1, 1, 0}}, {{2, 0, 2, 3}, {2, 13, 2, 3}}});
  add("...ij,...j", {{{2, 1, 2, 3}, {3, 3}}, {{1, 1}, {1}}});
  add("ij,kl,jk->li", {{{2, 3}, {4, 2}, {3, 4}}});
  add("iji,->j", {{{2, 3, 2}, {}}, {{0, 3, 0}, {}}});
  add("ba,Cd", {{{2, 3}, {1, 2}}});
  add("abc,cba->", {{{2, 3, 4}, {4, 3, 2}}});
  add("a...b->b...", {{{2, 3, 4}}, {{2, 3}}});
}

}  // namespace

std::vector<Row> matrixRows() {
  std::vector<Row> rows;
  addFactorizationRows(rows);
  addFurtherRows(rows);
  addEinsumRows(rows);
  return rows;
}

}  // namespace dodiff::test
