#include "sparsity/array_steps.hpp"

namespace dodiff::detail {
namespace {

/// A cell of x, one of y, and the tap of the window by which they meet.
struct Meeting {
  std::int64_t x, y, tap;
};

template <class Visit>
void forEachMeeting(std::int64_t images, const Windows& rows, const Windows& columns, const Visit& visit) {
  for (std::int64_t y = 0; y < images * rows.count * columns.count; ++y) {
    const std::int64_t image = y / columns.count / rows.count;
    const std::int64_t row = y / columns.count % rows.count;
    const std::int64_t column = y % columns.count;
    const auto [top, bottom] = rows.tapsInside(row);
    const auto [left, right] = columns.tapsInside(column);
    for (std::int64_t down = top; down < bottom; ++down) {
      for (std::int64_t across = left; across < right; ++across) {
        const std::int64_t x =
            (image * rows.length + rows.place(row, down)) * columns.length + columns.place(column, across);
        visit(Meeting{x, y, down * columns.size + across});
      }
    }
  }
}

/// An x is [cells, groups, inputs], a y [cells, groups, outputs], and a filter [taps, inputs, groups,
/// outputs].
class Convolved {
 public:
  Convolved(const ConvolutionStep& spec, Dependence& step)
      : spec_(spec), step_(step), taps_(spec.rows.size * spec.columns.size) {}

  /// y from x, or x from y. Each takes all the other's channels in its group.
  void images(bool givesY) {
    const std::int64_t taken = givesY ? spec_.inputs : spec_.outputs;
    const std::int64_t given = givesY ? spec_.outputs : spec_.inputs;
    const std::int64_t groups = spec_.groups;
    const std::int64_t cells = subShape(step_.inputShapes[0], 0, 3).elementCount();
    const SetIds ofGroup = step_.joinedAlong(0, {{cells * groups, taken}, 1});
    const SetIds ofFilter =
        step_.joinedAlong(1, {{taps_, spec_.inputs, groups, spec_.outputs}, givesY ? 1 : 3});
    Links links;
    forEachMeeting(spec_.images, spec_.rows, spec_.columns, [&](const Meeting& at) {
      for (std::int64_t channel = 0; channel < groups * given; ++channel) {
        const std::int64_t group = channel / given;
        const std::int64_t place = (givesY ? at.y : at.x) * groups * given + channel;
        links.add(place, ofGroup[(givesY ? at.x : at.y) * groups + group]);
        links.add(place,
                  ofFilter[at.tap * groups * given + (givesY ? channel : channel % given * groups + group)]);
      }
    });
    step_.results[0] = links.joined(step_.sets, std::ssize(step_.results[0]));
  }

  void filter() {
    const SetIds ofX = byTap(0, spec_.groups * spec_.inputs, &Meeting::x);
    const SetIds ofY = byTap(1, spec_.groups * spec_.outputs, &Meeting::y);
    auto result = step_.results[0].begin();
    for (std::int64_t tap = 0; tap < taps_; ++tap) {
      for (std::int64_t input = 0; input < spec_.inputs; ++input) {
        for (std::int64_t channel = 0; channel < spec_.groups * spec_.outputs; ++channel) {
          const std::int64_t group = tap * spec_.groups + channel / spec_.outputs;
          *result++ = step_.sets.join(ofX[group * spec_.inputs + input],
                                      ofY[tap * spec_.groups * spec_.outputs + channel]);
        }
      }
    }
  }

 private:
  /// [taps, channels]
  SetIds byTap(std::size_t input, std::int64_t channels, std::int64_t Meeting::* cell) {
    Links links;
    forEachMeeting(spec_.images, spec_.rows, spec_.columns, [&](const Meeting& at) {
      for (std::int64_t channel = 0; channel < channels; ++channel)
        links.add(at.tap * channels + channel, step_.of(input, at.*cell * channels + channel));
    });
    return links.joined(step_.sets, taps_ * channels);
  }

  const ConvolutionStep& spec_;
  Dependence& step_;
  std::int64_t taps_;
};

}  // namespace

void trace(const ConvolutionStep& convolution, Dependence& step) {
  if (convolution.kind == ConvolutionStep::Kind::FilterGradient) return Convolved(convolution, step).filter();
  Convolved(convolution, step).images(convolution.kind == ConvolutionStep::Kind::Forward);
}

void trace(const PoolingStep& pooling, Dependence& step) {
  if (step.inputs[1].sets) return step.allOnAll();
  const bool givesY =
      pooling.kind == PoolingStep::Kind::PickAtMaxima || pooling.kind == PoolingStep::Kind::Average;
  Links links;
  forEachMeeting(pooling.images, pooling.rows, pooling.columns, [&](const Meeting& at) {
    for (std::int64_t channel = 0; channel < pooling.channels; ++channel) {
      links.add((givesY ? at.y : at.x) * pooling.channels + channel,
                step.of(0, (givesY ? at.x : at.y) * pooling.channels + channel));
    }
  });
  step.results[0] = links.joined(step.sets, std::ssize(step.results[0]));
}

}  // namespace dodiff::detail
