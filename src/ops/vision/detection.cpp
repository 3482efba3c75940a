#include <algorithm>

#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/indexing/sorting.h"

namespace penlight::impl {
namespace {

struct Box {
  double left;
  double top;
  double right;
  double bottom;

  double area() const { return (right - left) * (bottom - top); }
};

double intersection_over_union(const Box& a, const Box& b) {
  const double width = std::max(0.0, std::min(a.right, b.right) - std::max(a.left, b.left));
  const double height = std::max(0.0, std::min(a.bottom, b.bottom) - std::max(a.top, b.top));
  return width * height / (a.area() + b.area() - width * height);
}

// On the host, since each choice depends on those before it, and the result's length on them all.
Tensor nms(const Tensor& boxes, const Tensor& scores, double threshold) {
  require(boxes.rank() == 2 && boxes.size(1) == 4 && scores.sizes() == Dims{boxes.size(0)},
          "expected boxes [N,4] and scores [N], got {} and {}", boxes, scores);
  const Tensor order = argsort(scores, 0, true);
  const std::vector<double> corners = read_doubles(boxes);
  std::vector<int64_t> kept;
  std::vector<Box> kept_boxes;
  for (const int64_t i : read_integers(order)) {
    const Box box{corners[4 * i], corners[4 * i + 1], corners[4 * i + 2], corners[4 * i + 3]};
    const auto hides = [&](const Box& better) { return intersection_over_union(better, box) > threshold; };
    if (std::ranges::any_of(kept_boxes, hides)) continue;
    kept.push_back(i);
    kept_boxes.push_back(box);
  }
  return host_vector(kept);
}

}  // namespace

void add_detection(Registry& ops) {
  ops.add("torchvision::nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor", nms);
}

}  // namespace penlight::impl
