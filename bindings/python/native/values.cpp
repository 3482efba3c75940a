#include "values.h"

#include "arrays.h"

namespace penlight::python {
namespace {

// TorchScript's strings are bytes, and slicing one can cut a character. This keeps such bytes, both ways.
constexpr const char* kKeepBytes = "surrogateescape";

penlight_value* new_value(nb::handle object) {
  PyObject* const raw = object.ptr();
  if (object.is_none()) return checked(penlight_none);
  if (PyBool_Check(raw)) return checked(penlight_bool, raw == Py_True);
  if (PyLong_Check(raw)) return checked(penlight_int, nb::cast<int64_t>(object));
  if (PyFloat_Check(raw)) return checked(penlight_float, PyFloat_AsDouble(raw));
  if (PyComplex_Check(raw)) return checked(penlight_complex, PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw));
  if (PyUnicode_Check(raw)) {
    const nb::bytes text(steal_or_throw(PyUnicode_AsEncodedString(raw, "utf-8", kKeepBytes)));
    return checked(penlight_string, text.c_str(), text.size());
  }
  if (PyList_Check(raw) || PyTuple_Check(raw)) {
    const Values items(object);
    return checked(PyList_Check(raw) ? penlight_list : penlight_tuple, items.data(), items.size());
  }
  if (PyDict_Check(raw)) {
    const Values keys(object);
    const Values items(nb::borrow<nb::dict>(object).values());
    return checked(penlight_dict, keys.data(), items.data(), items.size());
  }
  return checked(penlight_value_share, nb::cast<const Tensor&>(object).value());
}

template <class Result>
Result read(bool (*function)(const penlight_value*, Result*, penlight_error**), const penlight_value* value) {
  Result result{};
  checked(function, value, &result);
  return result;
}

nb::object item_of(const penlight_value* value, size_t index) {
  return to_python(checked(penlight_value_item, value, index));
}

nb::list items_of(const penlight_value* value) {
  nb::list items;
  for (size_t i = 0; i < penlight_value_count(value); ++i) items.append(item_of(value, i));
  return items;
}

}  // namespace

Values::Values(nb::handle items) {
  for (const nb::handle item : items) {
    owned_.push_back(Owned<penlight_value>(new_value(item)));
    pointers_.push_back(owned_.back().get());
  }
}

nb::object to_python(const penlight_value* value) {
  switch (penlight_value_kind(value)) {
    case PENLIGHT_KIND_NONE: return nb::none();
    case PENLIGHT_KIND_BOOL: return nb::bool_(read(penlight_to_bool, value));
    case PENLIGHT_KIND_INT: return nb::int_(read(penlight_to_int, value));
    case PENLIGHT_KIND_FLOAT: return nb::float_(read(penlight_to_float, value));
    case PENLIGHT_KIND_COMPLEX: {
      double real = 0;
      double imaginary = 0;
      checked(penlight_to_complex, value, &real, &imaginary);
      return steal_or_throw(PyComplex_FromDoubles(real, imaginary));
    }
    case PENLIGHT_KIND_STRING: {
      size_t size = 0;
      const char* const text = checked(penlight_to_string, value, &size);
      return steal_or_throw(PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(size), kKeepBytes));
    }
    case PENLIGHT_KIND_TENSOR: return to_array(value);
    case PENLIGHT_KIND_LIST: return items_of(value);
    case PENLIGHT_KIND_TUPLE: return nb::tuple(items_of(value));
    case PENLIGHT_KIND_DICT: {
      nb::dict dict;
      for (size_t i = 0; i < penlight_value_count(value); ++i) {
        dict[to_python(checked(penlight_value_key, value, i))] = item_of(value, i);
      }
      return dict;
    }
    default: throw_error(PENLIGHT_ERROR_INTERNAL, "internal error: a result is of a kind that Python does not know");
  }
}

}  // namespace penlight::python
