#include <dodiff/dodiff.hpp>
#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

using namespace dodiff;

TEST(Report, DropsIntoAnAssertion) {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::of<float>({2}, {1, 2}));
  const SDVariable wrong =
      customGradient("flipped", x, {x}, [](const SDVariable& g) { return SDVariables{-g}; });
  EXPECT_TRUE(checkGradients(tanh(x)));
  EXPECT_TRUE(TestCase(x).expected(x.getArr()).run());
  EXPECT_FALSE(checkGradients(wrong));
  EXPECT_NONFATAL_FAILURE(EXPECT_TRUE(checkGradients(wrong)), "the first wrong rule is that of op flipped");
}
