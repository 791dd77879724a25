"""Operations on meshes that the model bakers and mesh maps share."""
