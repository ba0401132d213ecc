# An account with no cluster yet, and just the quota that the production stack needs.
# A quota is a number or `unlimited`, and a type that is left out has no quota entry. Stock that is left
# out is `available`. Either may be given for each zone instead: `L4-1-24G: {fr-par-1: 0, fr-par-2: 1}`.
quota:
  DEV1-S: 20
  DEV1-M: 15
  DEV1-L: 10
  DEV1-XL: 6
  PLAY2-PICO: 10
  PLAY2-NANO: 10
  PLAY2-MICRO: 10
  PRO2-XXS: 10
  PRO2-XS: 10
  PRO2-S: 4
  POP2-2C-8G: 5
  POP2-4C-16G: 4
  POP2-8C-32G: 2
  POP2-16C-64G: 2
  POP2-HC-8C-16G: 2
  POP2-HC-16C-32G: 2
  POP2-HC-32C-64G: 4
  POP2-HM-8C-64G: 2
  POP2-HM-16C-128G: 2
  POP2-HM-32C-256G: 1
  RENDER-S: 1
  L4-1-24G: 1
  L4-2-24G: 0
  L4-4-24G: 0
  L4-8-24G: 0
  L40S-1-48G: 1
  L40S-2-48G: 0
  L40S-4-48G: 0
  L40S-8-48G: 0
  H100-1-80G: 1
  H100-2-80G: 1
  H100-SXM-2-80G: 0
  H100-SXM-4-80G: 0
  H100-SXM-8-80G: 0
  B300-SXM-2-288G: 0
  B300-SXM-4-288G: 0
  B300-SXM-8-288G: 0
stock:  # fr-par-2 on 2026-07-30
  L4-4-24G: scarce
  L4-8-24G: shortage
  L40S-1-48G: scarce
  L40S-2-48G: shortage
  L40S-4-48G: shortage
  L40S-8-48G: shortage
  H100-1-80G: shortage
  H100-2-80G: shortage
  B300-SXM-2-288G: shortage
  B300-SXM-4-288G: shortage
  B300-SXM-8-288G: shortage
