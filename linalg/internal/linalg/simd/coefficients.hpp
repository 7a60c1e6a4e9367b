// Written by scripts/fit_polynomials.py. Coefficients start at the constant term. An interval is that of P's
// argument, and an error is the fit's share of the result's relative error, in units of epsilon / 2.
#pragma once

#include <array>

namespace dodiff::detail::simd {

template <class T>
struct Coefficients;

template <>
struct Coefficients<float> {
  /// e^r = 1 + r + r^2 P(r), on [-0.3467, 0.3467]. Error 0.22.
  static constexpr std::array<float, 5> exp = {0.49999997F, 0.166665435F, 0.0416672006F, 0.00836653914F,
                                               0.0013882498F};

  /// 2 atanh s = 2 s + s^3 P(s^2), on [0, 0.0295]. Error 0.01.
  static constexpr std::array<float, 3> atanh = {0.666667759F, 0.399774432F, 0.298746258F};

  /// 2 atanh s = 2 s + s^3 P(s^2), on [0, 0.1112]. Error 0.08.
  static constexpr std::array<float, 4> wideAtanh = {0.666664124F, 0.400217563F, 0.279981047F, 0.280299634F};

  /// erf x = x + x P(x^2), on [0, 1]. Error 0.02.
  static constexpr std::array<float, 7> erf = {0.128379166F,   -0.37612626F,     0.112835854F,  -0.026853811F,
                                               0.00518832682F, -0.000801018497F, 7.85383309e-5F};

  /// log erfc(1 + t) = P(t), on [0, 3]. Error 0.26.
  static constexpr std::array<float, 6> logErfc = {-1.84960556F,  -2.63895845F,   -0.843226969F,
                                                   -0.041025985F, 0.00902609807F, -0.00115045847F};

  /// 2 (1 + a) Phi(-a) = exp(a P(a) / Q(a) - a^2 / 2), on [0, 14.5]. Error 0.04.
  static constexpr std::array<float, 5> normalTail = {0.202115268F, 0.0686608106F, -0.0209919866F,
                                                      -0.0144611085F, -0.00386610767F};
  static constexpr std::array<float, 6> normalTailDenominator = {1.0F,         1.91458166F,  1.44212031F,
                                                                 0.598799467F, 0.139878467F, 0.0171224605F};

  /// sin r = r + r^3 P(r^2), on [0, 0.62]. Error 0.06.
  static constexpr std::array<float, 3> sin = {-0.166666538F, 0.00833214819F, -0.000195136134F};

  /// cos r = 1 + r^2 P(r^2), on [0, 0.62]. Error 0.00.
  static constexpr std::array<float, 4> cos = {-0.5F, 0.0416666195F, -0.00138866587F, 2.43814011e-5F};

  /// pi / 2 in parts. All but the last have exact whole multiples, up to mostQuadrants.
  static constexpr std::array<float, 5> halfPi = {1.5703125F, 0.000483751297F, 7.54953362e-8F,
                                                  2.56328292e-12F, 6.12323426e-17F};
  static constexpr int mostQuadrants = 1 << 13;
};

template <>
struct Coefficients<double> {
  /// e^r = 1 + r + r^2 P(r), on [-0.3467, 0.3467]. Error 0.16.
  static constexpr std::array<double, 10> exp = {
      0.5000000000000006,     0.1666666666666659,    0.04166666666657645,    0.00833333333338911,
      0.0013888888931660565,  0.0001984126972007652, 2.4801505159634838e-05, 2.755740647637046e-06,
      2.7626083519919925e-07, 2.5054150212013626e-08};

  /// 2 atanh s = 2 s + s^3 P(s^2), on [0, 0.0295]. Error 0.01.
  static constexpr std::array<double, 7> atanh = {
      0.6666666666666735,  0.39999999999406943, 0.28571428744270333, 0.22222198364464696,
      0.18183575933774773, 0.15313735103473491, 0.1479928250983291};

  /// 2 atanh s = 2 s + s^3 P(s^2), on [0, 0.1112]. Error 0.45.
  static constexpr std::array<double, 9> wideAtanh = {
      0.6666666666667797,  0.39999999995969876, 0.285714290661805,   0.22222192499082252, 0.18182825186906537,
      0.15364118141555844, 0.135879553874454,   0.09894662790619127, 0.17756611879543768};

  /// erf x = x + x P(x^2), on [0, 1]. Error 0.07.
  static constexpr std::array<double, 12> erf = {
      0.12837916709551256,    -0.3761263890318352,     0.11283791670944184,    -0.02686617064311138,
      0.005223977606117775,   -0.0008548325929282298,  0.00012055293575973788, -1.4924712284852109e-05,
      1.6447131367035751e-06, -1.6206312247546602e-07, 1.3710974076882505e-08, -7.779457062334239e-10};

  /// log erfc(1 + t) = P(t), on [0, 5]. Error 0.27.
  static constexpr std::array<double, 17> logErfc = {
      -1.8496055099332485,    -2.6389675142347255,    -0.8431072563621704,     -0.0415610979670177,
      0.010033824553681717,   -0.0019778972384788826, 0.00023730018805779942,  2.6341314387759913e-05,
      -2.728645905305503e-05, 9.793621563649582e-06,  -2.2563036522609154e-06, 2.9736816960774704e-07,
      7.811885553440811e-09,  -1.382899876749509e-08, 3.198132397615128e-09,   -3.6256723319146374e-10,
      1.740088470666143e-11};

  /// 2 (1 + a) Phi(-a) = exp(a P(a) / Q(a) - a^2 / 2), on [0, 39]. Error 0.27.
  static constexpr std::array<double, 11> normalTail = {
      0.2021154391971433,     0.5361111510820007,      0.5222147534109309,    0.21773836831069443,
      0.009790864477874694,   -0.034687993148120225,   -0.01961470688625461,  -0.005863261903099149,
      -0.0011029066177748181, -0.00012756969691190577, -7.717636329641319e-06};
  static constexpr std::array<double, 12> normalTailDenominator = {1.0,
                                                                   4.227391240671477,
                                                                   7.771981464309223,
                                                                   8.318657853936028,
                                                                   5.868111877751561,
                                                                   2.917345302449739,
                                                                   1.0585110263208637,
                                                                   0.283993246305684,
                                                                   0.05593820987584573,
                                                                   0.007830263318790167,
                                                                   0.0007163697116355448,
                                                                   3.418038928102363e-05};

  /// sin r = r + r^3 P(r^2), on [0, 0.62]. Error 0.03.
  static constexpr std::array<double, 6> sin = {-0.1666666666666663,     0.008333333333321827,
                                                -0.00019841269829347502, 2.7557313534680076e-06,
                                                -2.505073378426936e-08,  1.589539785778629e-10};

  /// cos r = 1 + r^2 P(r^2), on [0, 0.62]. Error 0.00.
  static constexpr std::array<double, 7> cos = {-0.5,
                                                0.04166666666666646,
                                                -0.0013888888888861294,
                                                2.4801587283728804e-05,
                                                -2.755731302195617e-07,
                                                2.087556995671757e-09,
                                                -1.1352676057512432e-11};

  /// pi / 2 in parts. All but the last have exact whole multiples, up to mostQuadrants.
  static constexpr std::array<double, 4> halfPi = {1.5707963267341256, 6.077100506303966e-11,
                                                   2.0222662487111665e-21, 8.4784276603689e-32};
  static constexpr int mostQuadrants = 1 << 20;
};

}  // namespace dodiff::detail::simd
