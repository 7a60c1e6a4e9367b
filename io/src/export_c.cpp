#include "dodiff/io/export_c.hpp"

#include <system_error>

#include "autodiff/c_source.hpp"
#include "autodiff/graph.hpp"
#include "io/files.hpp"

namespace dodiff {

void exportC(SameDiff& sd, const PlanSpec& spec, const std::filesystem::path& source) {
  detail::withFile("exportC", source, [&] {
    if (source.extension() != ".c") detail::fail("its name must end in .c");
    const detail::CSource texts = cSourceOf(detail::Access::graph(sd), spec, source.stem().string());
    // Both are written before either takes its place, so that a full disk leaves the earlier pair as it was.
    detail::replaceFile(source, [&](const detail::Descriptor& file) {
      if (const int error = detail::writeAll(file.get(), texts.source); error != 0)
        detail::fail("it cannot be written: {}", std::generic_category().message(error));
      const std::filesystem::path header = std::filesystem::path(source).replace_extension(".h");
      detail::withFile("its header", header, [&] { detail::writeFile(header, {texts.header}); });
    });
  });
}

}  // namespace dodiff
