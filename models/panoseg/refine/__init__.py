"""Instance-guided refinement: SAM proposes masks, they are merged across modalities and views, and each one votes."""
