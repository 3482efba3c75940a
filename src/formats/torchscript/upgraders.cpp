#include "formats/torchscript/upgraders.h"

#include <array>

#include "core/error.h"

namespace penlight::impl::torchscript {
namespace {

struct Upgrader {
  std::string_view op;
  int last_version;
  std::string_view function;
};

// The old gelu needs none: it is today's with the default `approximate`.
constexpr auto kUpgraders = std::to_array<Upgrader>({
    {"aten::div", 3, "div"},
    {"aten::div", 3, "div_out"},
    {"aten::div", 3, "div_number"},
    {"aten::div_", 3, "div_"},
    {"aten::div_", 3, "div_number_"},
    {"aten::full", 4, "full"},
    {"aten::linspace", 7, "linspace"},
    {"aten::linspace", 7, "linspace_out"},
    {"aten::logspace", 8, "logspace"},
    {"aten::logspace", 8, "logspace_out"},
});

constexpr std::string_view kSource = R"(
def rounding(a: Tensor, other_is_float: bool) -> Optional[str]:
  if torch.__or__(torch.__or__(torch.is_floating_point(a), torch.is_complex(a)), other_is_float):
    return None
  return "trunc"
def is_float(a: Tensor) -> bool:
  return torch.__is__(rounding(a, False), None)
def div(a: Tensor, b: Tensor) -> Tensor:
  return torch.div(a, b, rounding_mode=rounding(a, is_float(b)))
def div_out(a: Tensor, b: Tensor, out: Tensor) -> Tensor:
  return torch.div(a, b, rounding_mode=rounding(a, torch.__or__(is_float(b), is_float(out))), out=out)
def div_number(a: Tensor, b: number) -> Tensor:
  return torch.div(a, b, rounding_mode=rounding(a, isinstance(b, float)))
def div_(a: Tensor, b: Tensor) -> Tensor:
  return torch.div_(a, b, rounding_mode=rounding(a, is_float(b)))
def div_number_(a: Tensor, b: number) -> Tensor:
  return torch.div_(a, b, rounding_mode=rounding(a, isinstance(b, float)))

def full(size: List[int], fill: Union[number, bool], dtype: Optional[int]=None, layout: Optional[int]=None,
    device: Optional[Device]=None, pin_memory: Optional[bool]=None) -> Tensor:
  if torch.__is__(dtype, None):
    return torch.full(size, float(unchecked_cast(number, fill)))
  return torch.full(size, unchecked_cast(number, fill), dtype=dtype)

def count(steps: Optional[int]) -> int:
  if torch.__is__(steps, None):
    return 100
  return unchecked_cast(int, steps)
def linspace(start: number, end: number, steps: Optional[int]=None, dtype: Optional[int]=None,
    layout: Optional[int]=None, device: Optional[Device]=None, pin_memory: Optional[bool]=None) -> Tensor:
  return torch.linspace(start, end, count(steps), dtype=dtype)
def linspace_out(start: number, end: number, steps: Optional[int]=None, out: Tensor) -> Tensor:
  return torch.linspace(start, end, count(steps), out=out)
def logspace(start: number, end: number, steps: Optional[int]=None, base: float=10., dtype: Optional[int]=None,
    layout: Optional[int]=None, device: Optional[Device]=None, pin_memory: Optional[bool]=None) -> Tensor:
  return torch.logspace(start, end, count(steps), base, dtype=dtype)
def logspace_out(start: number, end: number, steps: Optional[int]=None, base: float=10., out: Tensor) -> Tensor:
  return torch.logspace(start, end, count(steps), base, out=out)

def sort(items: List[Any], reverse: bool=False) -> NoneType:
  for i in range(torch.len(items)):
    low, high = 0, i
    searching = torch.lt(low, high)
    while searching:
      middle = torch.floordiv(torch.add(low, high), 2)
      if reverse:
        is_before = (items[middle]).__lt__(items[i])
      else:
        is_before = (items[i]).__lt__(items[middle])
      if is_before:
        high = middle
      else:
        low = torch.add(middle, 1)
      searching = torch.lt(low, high)
    torch.insert(items, low, torch.pop(items, i))
  return None
def sorted(items: List[Any]) -> List[Any]:
  result = torch.copy(items)
  sort(result)
  return result
)";

}  // namespace

std::string_view upgrader_source() { return kSource; }

std::vector<std::string> upgraders_of(std::string_view op, int version) {
  std::vector<std::string> names;
  for (const Upgrader& upgrader : kUpgraders) {
    if (version <= upgrader.last_version && upgrader.op == op) {
      names.push_back(fmt::format("{}.{}", kUpgraderFile, upgrader.function));
    }
  }
  return names;
}

}  // namespace penlight::impl::torchscript
