analyzer:
  language:
    strict-casts: true
    strict-inference: true
    strict-raw-types: true

linter:
  rules:
    - always_declare_return_types
    - annotate_overrides
    - avoid_void_async
    - camel_case_types
    - directives_ordering
    - prefer_final_locals
    - type_annotate_public_apis
    - unawaited_futures

formatter:
  page_width: 120
