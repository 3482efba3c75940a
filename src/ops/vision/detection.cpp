#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/indexing/sorting.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// The boxes that have been kept, a few side by side. They have their own precision, which decides an overlap that
// equals the threshold.
template <class T>
class KeptBoxes {
 public:
  // The nearest number below, so that comparing with it in T is comparing in double.
  explicit KeptBoxes(double threshold) : threshold_(static_cast<T>(threshold)) {
    if (threshold_ > threshold) threshold_ = std::nextafter(threshold_, -std::numeric_limits<T>::infinity());
  }

  // Unless one of them hides it.
  bool add(const double* corners) {
    const auto each = [&](int i) { return Vector{} + static_cast<T>(corners[i]); };
    const Boxes box{each(0), each(1), each(2), each(3), (each(2) - each(0)) * (each(3) - each(1))};
    for (const Boxes& kept : groups_) {
      const Vector width = lower(kept.right, box.right) - higher(kept.left, box.left);
      const Vector height = lower(kept.bottom, box.bottom) - higher(kept.top, box.top);
      const Vector shared = higher(Vector{}, width) * higher(Vector{}, height);
      const auto halves = std::bit_cast<std::array<uint64_t, 2>>(shared / (kept.area + box.area - shared) > threshold_);
      if ((halves[0] | halves[1]) != 0) return false;
    }
    // A new group starts with the box in every lane.
    const size_t lane = count_++ % (sizeof(Vector) / sizeof(T));
    if (lane == 0) groups_.push_back(box);
    for (const auto part : {&Boxes::left, &Boxes::top, &Boxes::right, &Boxes::bottom, &Boxes::area})
      (groups_.back().*part)[lane] = (box.*part)[0];
    return true;
  }

 private:
  using Vector [[gnu::vector_size(16)]] = T;
  struct Boxes {
    Vector left;
    Vector top;
    Vector right;
    Vector bottom;
    Vector area;
  };

  // With NaN as in std::min and std::max.
  static Vector lower(Vector a, Vector b) { return b < a ? b : a; }
  static Vector higher(Vector a, Vector b) { return a < b ? b : a; }

  T threshold_;
  std::vector<Boxes> groups_;
  size_t count_ = 0;
};

template <class T>
void remove_hidden(std::vector<int64_t>& order, const std::vector<double>& corners, double threshold) {
  KeptBoxes<T> boxes(threshold);
  std::vector<int64_t> kept;
  for (const int64_t i : order) {
    if (boxes.add(&corners[4 * i])) kept.push_back(i);
  }
  order = std::move(kept);
}

// On the host, since each choice depends on those before it, and the result's length on them all.
Tensor nms(const Tensor& boxes, const Tensor& scores, double threshold) {
  require(boxes.rank() == 2 && boxes.size(1) == 4 && scores.sizes() == Dims{boxes.size(0)},
          "expected boxes [N,4] and scores [N], got {} and {}", boxes, scores);
  std::vector<int64_t> kept = read_integers(argsort(scores, 0, true));
  (boxes.dtype() == DType::Float64 ? remove_hidden<double> : remove_hidden<float>)(kept, read_doubles(boxes),
                                                                                   threshold);
  return host_vector(kept);
}

using Point = std::complex<double>;
using Polygon = std::vector<Point>;

double cross_product(Point a, Point b) { return a.real() * b.imag() - a.imag() * b.real(); }

// Of a box given as its centre, width, height and angle in degrees, in the order that makes its area positive.
Polygon corners_of(const double* box, Point origin) {
  const Point turn = std::polar(1.0, -box[4] * std::numbers::pi / 180);
  Polygon corners;
  for (const Point sign : {Point(1, 1), Point(-1, 1), Point(-1, -1), Point(1, -1)}) {
    corners.push_back(Point(box[0], box[1]) - origin + turn * Point(sign.real() * box[2], sign.imag() * box[3]) / 2.0);
  }
  return corners;
}

// What lies to the left of the line from `from` to `to`: a step of Sutherland and Hodgman's clipping.
Polygon left_part(const Polygon& polygon, Point from, Point to) {
  Polygon part;
  for (size_t i = 0; i < polygon.size(); ++i) {
    const Point next = polygon[(i + 1) % polygon.size()];
    const double here = cross_product(to - from, polygon[i] - from);
    const double there = cross_product(to - from, next - from);
    if (here >= 0) part.push_back(polygon[i]);
    if ((here >= 0) != (there >= 0)) part.push_back(polygon[i] + (next - polygon[i]) * (here / (here - there)));
  }
  return part;
}

double rotated_overlap(const double* a, const double* b) {
  constexpr double kLeastArea = 1e-14;
  if (a[2] * a[3] < kLeastArea || b[2] * b[3] < kLeastArea) return 0;
  const Point origin(a[0], a[1]);
  const Polygon edges = corners_of(b, origin);
  Polygon shared = corners_of(a, origin);
  for (size_t i = 0; i < edges.size(); ++i) shared = left_part(shared, edges[i], edges[(i + 1) % edges.size()]);
  double area = 0;
  for (size_t i = 0; i < shared.size(); ++i) area += cross_product(shared[i], shared[(i + 1) % shared.size()]) / 2;
  return area / (a[2] * a[3] + b[2] * b[3] - area);
}

Tensor box_iou_rotated(const Tensor& first, const Tensor& second) {
  require(first.rank() == 2 && second.rank() == 2 && first.size(1) == 5 && second.size(1) == 5,
          "expected boxes [N,5] and [M,5], got {} and {}", first, second);
  const Dims sizes = {first.size(0), second.size(0)};
  require_room(2 * numel(sizes) * sizeof(double));
  const std::vector<double> a = read_doubles(first);
  const std::vector<double> b = read_doubles(second);
  std::vector<double> overlaps;
  for (size_t i = 0; i < a.size(); i += 5) {
    for (size_t j = 0; j < b.size(); j += 5) overlaps.push_back(rotated_overlap(&a[i], &b[j]));
  }
  return reshape(cast(host_vector(overlaps), DType::Float32), sizes);
}

}  // namespace

void add_detection(Registry& ops) {
  ops.add("torchvision::nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor", nms);
  ops.add("torchvision::qnms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor", nms);
  ops.add("torchvision::box_iou_rotated(Tensor boxes1, Tensor boxes2) -> Tensor", box_iou_rotated);
}

}  // namespace penlight::impl
