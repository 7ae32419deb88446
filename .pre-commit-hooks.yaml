# Both hooks run the planverify that is on the PATH.
- id: planverify
  name: prove plans
  description: Proves each changed MSCCL++ JSON or MSCCL XML plan.
  entry: planverify verify
  language: system
  files: (^|/)plans/.*\.(json|xml)$
- id: planverify-check
  name: check the suite of plans
  description: Runs planverify check on planverify.yml, or on the suite given in args.
  entry: planverify check
  language: system
  pass_filenames: false
  # A deleted plan, or a changed machine, suite or baseline, matters too.
  always_run: true
