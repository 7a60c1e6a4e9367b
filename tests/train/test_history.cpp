#include "support/files.hpp"
#include "support/support.hpp"

TEST_CASE("a history is saved as CSV, with names that stay text") {
  const History history = {{{"loss", {0.1, 1e-9}}, {"=a,\"b\"", {2}}}};
  const Folder folder;
  saveHistory(history, folder / "history.CSV");
  CHECK(contentOf(folder / "history.CSV") == "epoch,loss,\"'=a,\"\"b\"\"\"\n1,0.1,2\n2,1e-09,\n");
  CHECK(refuses([&] { saveHistory(history, folder / "history.png"); }, "must end in .csv or .svg"));
}

TEST_CASE("a history's chart puts each value on its scale, and leaves gaps for what is not finite") {
  const std::string svg = toSvg(
      {{{"loss", {4, notANumber, 2, 0}}, {"validation/loss", {infinity}}, {"<a&b>\x01\xFF", {1e-9, 1}}}});
  // The plot spans 60 to 380 across, and 236 up to 44.
  CHECK(svg.find(R"(d="M60.0 44.0M273.3 140.0L380.0 236.0")") != std::string::npos);
  CHECK(svg.find(R"(>&lt;a&amp;b&gt;\x01\xff<)") != std::string::npos);
  CHECK(svg.find(">1e-08<") != std::string::npos);
  for (const History& odd : {History(), History{{{"loss", {}}}}, History{{{"loss", {0, 0}}}},
                             History{{{"loss", {-1e308, 5e-324}}}}}) {
    CHECK(toSvg(odd).find("nan") == std::string::npos);
    CHECK(toSvg(odd).ends_with("</svg>\n"));
  }
}
