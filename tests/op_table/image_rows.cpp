#include "op_table/table.hpp"

namespace dodiff::test {
namespace {

using In = const SDVariables&;
using Domain = Sample::Domain;
constexpr DataFormat nchw = DataFormat::NCHW;

void addVolumeRows(std::vector<Row>& rows) {
  const ConvAttrs strided{.strides = {2, 1, 2},
                          .dilations = {2, 1, 1},
                          .pads = {{1, 2}, {0, 1}, {0, 0}},
                          .groups = 2,
                          .dataFormat = nchw};
  const ConvTransposeAttrs spread{
      .strides = {2, 1, 2}, .pads = {{1, 0}, {0, 0}, {0, 1}}, .groups = 2, .outputPadding = {1, 0, 1}};
  const PoolAttrs roundingUp{.strides = {2}, .pads = {{1, 1}}, .countPadding = true, .ceilMode = true};
  const auto volumes = each({{1, 4, 3, 4, 2}, {0, 2, 2, 2, 1}, {2, 9, 8, 7, 5}});
  rows.insert(rows.end(),
              {
                  {"conv3d()", floating, [](In x) { return conv3d(x[0], x[1]); },
                   shaped({{{2, 3, 2, 3, 2}, {2, 2, 2, 2, 3}},
                           {{0, 1, 1, 1, 1}, {1, 1, 1, 1, 1}},
                           {{2, 6, 7, 5, 5}, {3, 3, 2, 5, 9}}})},
                  {"conv3d() with options", floating, [=](In x) { return conv3d(x[0], x[1], strided); },
                   shaped({{{1, 4, 3, 2, 3}, {2, 2, 1, 2, 4}}})},
                  {"conv3d() same", floating,
                   [](In x) { return conv3d(x[0], x[1], {.strides = {2}, .padding = Padding::Same}); },
                   shaped({{{1, 4, 3, 2, 1}, {3, 2, 1, 1, 2}}})},
                  {"convTranspose3d()", floating, [=](In x) { return convTranspose3d(x[0], x[1], spread); },
                   shaped({{{1, 2, 2, 2, 4}, {3, 1, 2, 2, 4}}})},
                  {"convTranspose3d() same", floating,
                   [](In x) {
                     return convTranspose3d(x[0], x[1],
                                            {.strides = {2}, .padding = Padding::Same, .dataFormat = nchw});
                   },
                   shaped({{{1, 2, 2, 1, 2}, {4, 3, 1, 1, 2}}})},
                  {"maxPool3d()", floating, [](In x) { return maxPool3d(x[0], {2}, {.strides = {1, 2, 2}}); },
                   volumes},
                  {"avgPool3d()", floating,
                   [](In x) { return avgPool3d(x[0], {3, 2, 2}, {.pads = {{1, 1}}}); }, volumes},
                  {"avgPool3d() rounding up",
                   floating,
                   [=](In x) { return avgPool3d(x[0], {3}, roundingUp); },
                   {volumes[0]}},
                  {"maxPool2d() rounding up", floating,
                   [](In x) { return maxPool2d(x[0], {2, 3}, {.pads = {{1, 1}, {0, 0}}, .ceilMode = true}); },
                   each({{1, 5, 4, 2}, {1, 2, 2, 1}})},
                  {"avgPool1d() rounding up", floating,
                   [](In x) { return avgPool1d(x[0], 3, {.ceilMode = true}); }, each({{2, 7, 1}})},
                  {"upsample3d()", anyType, [](In x) { return upsample3d(x[0], {2, 1, 3}); },
                   each({{1, 2, 2, 1, 2}})},
                  {"imagePatches()", anyType,
                   [](In x) {
                     return imagePatches(x[0], {2, 3},
                                         {.strides = {2, 1}, .pads = {{1, 1}}, .dataFormat = nchw});
                   },
                   each({{1, 2, 3, 3}, {0, 1, 1, 1}})},
              });
}

void addResamplingRows(std::vector<Row>& rows) {
  const auto images = each({{1, 5, 3, 2}, {0, 2, 2, 1}, {1, 1, 1, 1}, {3, 19, 23, 5}});
  const auto resizing = [&](const std::string& name, const ResizeAttrs& attrs) {
    const DataTypes& types = attrs.mode == Interpolation::Nearest ? anyType : floating;
    rows.push_back({"resize() " + name, types, [=](In x) { return resize(x[0], {2, 7}, attrs); }, images});
  };
  resizing("nearest", {Interpolation::Nearest});
  resizing("linear", {});
  resizing("cubic", {Interpolation::Cubic, true});
  resizing("linear antialiased", {.antialias = true});
  resizing("cubic antialiased", {.mode = Interpolation::Cubic, .antialias = true});
  rows.push_back({"resizeLike()", floating, [](In x) { return resizeLike(x[0], x[1], {.dataFormat = nchw}); },
                  shaped({{{1, 2, 2, 3, 2}, {1, 1, 3, 2, 2}}, {{1, 1, 3}, {0, 1, 5}}})});

  // Most points lie inside, and some beyond the edges.
  const auto sampling = [&](const std::string& name, const GridAttrs& attrs,
                            const std::vector<std::vector<Shape>>& cases) {
    rows.push_back({"gridSample() " + name, floating, [=](In x) { return gridSample(x[0], x[1], attrs); },
                    shaped(cases)});
  };
  const std::vector<Shape> plane = {{2, 3, 4, 2}, {2, 2, 3, 2}};
  sampling("linear", {}, {plane, {{0, 2, 2, 1}, {0, 1, 1, 2}}, {{2, 19, 17, 5}, {2, 21, 9, 2}}});
  sampling("cubic", {Interpolation::Cubic, GridPadding::Reflection}, {plane});
  sampling("nearest", {Interpolation::Nearest}, {plane});
  sampling("in a volume", {Interpolation::Linear, GridPadding::Border, true, nchw},
           {{{1, 2, 2, 3, 2}, {1, 1, 2, 2, 3}}});
  rows.push_back({"affineGrid()", floating, [](In x) { return affineGrid(x[0], {2, 3}); },
                  each({{2, 2, 3}, {0, 2, 3}})});
}

void addChannelRows(std::vector<Row>& rows) {
  const auto images = each({{2, 4, 2, 4}, {0, 4, 2, 4}});
  const std::vector<Samples> colours = {{{{9, 3}, Domain::Positive}}, {{{0, 3}, Domain::Positive}}};
  rows.insert(
      rows.end(),
      {
          {"spaceToDepth()", anyType, [](In x) { return spaceToDepth(x[0], 2); }, images},
          {"spaceToDepth() by channel", anyType, [](In x) { return spaceToDepth(x[0], 2, {nchw, true}); },
           images},
          {"depthToSpace()", anyType, [](In x) { return depthToSpace(x[0], 2); }, each({{1, 2, 3, 8}})},
          {"depthToSpace() by channel", anyType, [](In x) { return depthToSpace(x[0], 2, {nchw, true}); },
           each({{1, 8, 3, 2}})},
          {"localResponseNorm()", floating, [](In x) { return localResponseNorm(x[0], 3, {0.5, 0.6, 2}); },
           each({{2, 2, 5}, {0, 1, 2}, {3, 19, 17, 9}})},
          {"rgbToHsv()", floating, [](In x) { return rgbToHsv(x[0]); }, colours},
          {"hsvToRgb()", floating, [](In x) { return hsvToRgb(x[0] - 0.5); }, colours},
      });
}

}  // namespace

std::vector<Row> imageRows() {
  std::vector<Row> rows;
  addVolumeRows(rows);
  addResamplingRows(rows);
  addChannelRows(rows);
  return rows;
}

}  // namespace dodiff::test
