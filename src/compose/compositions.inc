// Each names a function of this folder, of the type Composition.
FALTUNG_COMPOSITION(factored)
FALTUNG_COMPOSITION(line)
FALTUNG_COMPOSITION(masked)
FALTUNG_COMPOSITION(skipping)
FALTUNG_COMPOSITION(staged)
FALTUNG_COMPOSITION(transposed)
FALTUNG_COMPOSITION(volume)
